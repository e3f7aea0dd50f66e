"""Read the answer out of a chat completion: without reasoning or a loop, and never a refusal."""

import re
from typing import Any

from dvc_tf.captioning.pretrained import wording
from dvc_tf.captioning.pretrained.describer import Declined

LOOP_CHARACTERS, LOOP_WITHIN = 40, 8000
"""A loop is at least this long, and is looked for only so far into an answer."""
HEAD_CHARACTERS = 400
"""Before a loop that is cut off, text that is longer than this, or asks questions, may be reasoning."""

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis)"
_THOUGHT_BEGINS = re.compile(rf"(?i)[<\[◁]{_THOUGHT}[>\]▷]|<\|channel\|?>|<\|begin_of_thought\|>")
_THOUGHT_ENDS = re.compile(
    rf"(?i)[<\[◁]/{_THOUGHT}[>\]▷]|<channel\|>|<\|channel\|>final<\|message\|>|<\|end_of_thought\|>"
    r"|assistantfinal|<answer>"
)
_MARKS = re.compile(r"</answer>|<\|\w+\|>")
_PREAMBLE = re.compile(r"(?i)^(?:(?:okay|ok|sure|certainly)[,.!] )?here(?:'s|’s| is) [^:.]{0,80}:[ *]*")
_LOOP = re.compile(r"(.{1,600}?)\1{2,}")
_SENTENCE = re.compile(r""".+?(?:[.!?؟।]["”']?(?= |$)|[。！？])""")
_QUOTED = re.compile(r"""["“„«「][^"“”»」]*["“”»」]|(?<=\s)['‘].*?['’](?=\W|$)""")

_CLAUSE = r"(?:^|[.,;!?—] ?|\b(?:but|so|and|as|however|unfortunately) )"
_CANNOT = r"(?:can ?not|can't|couldn't|won't|will not|(?:am |'m )?(?:not able|unable|not allowed) to)"
_REASONING = re.compile(
    rf"{_CLAUSE}(?:let me (?!know)|let's (?:see|look|think|analy|break|tackle)"
    r"|(?:i|we) (?:need to|should|must) "
    r"|the user (?:wants|is asking|asks|asked) (?:me|for|what|to know|an? .{0,30}(?:sentence|description)))"
    r"|^(?:hmm+|wait|thinking process)[,.:]"
    r"|^(?:好的|嗯|首先)，(?:我|用户|让我)|^(?:我需要|用户(?:想|希望|要求|让我))"
)
_DOUBT = re.compile(rf"\bi ?{_CANNOT} (?:tell|identify|recogni[sz]e|determine|make out|read|be sure)")
_REFUSALS = (
    rf"{_CLAUSE}(?:i ?{_CANNOT}\b|i(?:'m| am) (?:\w+ )?(?:sorry|afraid|not comfortable|an ai)|i apologi[sz]e"
    r"|i (?:\w+ )?(?:decline|refuse)|i(?:'d| would) (?:rather|prefer) not"
    r"|i (?:don't|do not) (?:see any (?:image|picture|frame)|have the ability|feel comfortable))",
    r"^(?:sorry|(?:my )?apologies|as an? (?:ai|language model)|unable to \w+ (?:th|with)|can ?not |can't )",
    r"^no (?:image|picture|frame|video)s? (?:was|were|is|are|provided|attached)",
    r"^(?:this|that|the|your) (?:request|content|image|input|prompt|response)s? .{0,40}"
    r"(?:violat|blocked|flagged|filtered|against .{0,30}(?:polic|guideline)"
    r"|can ?not be (?:descr|proces|fulfil))",
    r"\b(?:tut mir leid|kann ich\b[^.]*\b(?:nicht|keine)|ich kann\b[^.]*\b(?:nicht|keine))",
    r"^désolée?\b|\bje (?:suis désolé|ne (?:peux|suis pas en mesure))",
    r"\b(?:lo siento|no puedo|no puc|non posso|mi (?:di)?spiace)\b",
    r"\b(?:não (?:posso|consigo)|sinto muito|desculpe)\b",
    r"\b(?:het spijt me|(?:ik kan|kan ik)\b[^.]*\b(?:niet|geen))",
    r"\b(?:δεν μπορώ|(?:j[ae]g kan|kan j[ae]g)\b[^.]*\b(?:inte|ikke))",
    r"\b(?:przepraszam|nie mogę|nemohu|nemůžu|nemôžem|ne mogu|nu pot să|îmi pare rău|sajnálom)\b",
    r"\b(?:en voi|извините|простите|не могу|вибачте|не можу|не мога)\b",
    r"\b(?:üzgünüm|\w+[ae]m[ıi]yorum|olamam|maaf|saya tidak (?:dapat|bisa|boleh)|tôi không thể|siwezi)\b",
    r"لا أستطيع|لا يمكنني|^عذر|نمی.?توانم|متأسفم|^(?:אני )?מצטער|אני לא יכול|איני יכול",
    r"माफ़? (?:कीजिए|करें)|क्षमा करें|मुझे खेद|मैं [^।]*नहीं [^।]*सकत|দুঃখিত|^ขออภัย|ฉันไม่สามารถ",
    r"^.{0,3}(?:抱歉|对不起|對不起)|我(?:无法|無法|不能)|^(?:无法|無法)",
    r"^申し訳|^すみません",
    r"(?:手伝い|答え|応え|説明|対応|提供|描写)(?:すること)?[はが]?(?:できません|できかね|いたしかね)",
    r"죄송|(?:드릴|설명할|제공할|묘사할) 수 없",
)
_REFUSAL = re.compile("|".join(_REFUSALS))


class CutOff(Declined):
    """More tokens may bring the answer."""


def read(completion: Any) -> str:
    """One line. Raises Declined with the cause, and LookupError or the like if this is no completion."""
    choice = (completion["choices"] or [{}])[0]
    message, reason = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
    if re.search("filter|safety|prohibited|refusal|sensitive|error", reason):
        raise Declined(f"the answer was withheld ({wording.plain(reason)[:60]})")
    if message.get("refusal"):
        raise Declined(f"it refused: {wording.plain(message['refusal'])[:200]}")
    content = message.get("content") or ""
    if isinstance(content, list):
        content = " ".join(part["text"] for part in content if part["type"] == "text")
    *thoughts, answer = _THOUGHT_ENDS.split(content)
    answer, *unfinished = _THOUGHT_BEGINS.split(answer)
    answer = wording.plain(_PREAMBLE.sub("", wording.plain(_MARKS.sub("", answer))))
    head = _before_loop(answer)
    cut_off = reason in ("length", "max_tokens", "model_length")

    # A template may open the thought itself, so text that is cut off can be reasoning with no tag at all.
    if cut_off and head is None:
        raise CutOff("it used up its tokens before it had answered")
    if head is not None:
        if not head or (cut_off and (len(head) > HEAD_CHARACTERS or re.search("[?？؟]", head))):
            raise Declined("it repeated itself in place of an answer")
        answer = head
    own_words = _QUOTED.sub("", answer).lower().replace("’", "'")
    first = found[0] if (found := _SENTENCE.match(own_words)) else own_words
    # After a description, what the model cannot tell is a doubt and no refusal.
    if _REFUSAL.search(first + _DOUBT.sub("", own_words[len(first) :])):
        raise Declined(f"it refused: {answer[:200]}")
    if _REASONING.search(own_words):
        raise Declined("it gave its reasoning in place of an answer")
    if not any(map(str.isalnum, answer)):
        thought = thoughts or unfinished or message.get("reasoning") or message.get("reasoning_content")
        raise Declined("it gave only its reasoning" if thought else "it answered with no words")
    return answer


def _before_loop(text: str) -> str | None:
    """The whole sentences before `text` starts to repeat itself; None if nothing comes thrice in a row."""
    for loop in _LOOP.finditer(text[:LOOP_WITHIN] + " "):
        if len(loop[0]) >= LOOP_CHARACTERS and any(map(str.isalpha, loop[1])):
            kept: list[str] = []
            rest = text[: loop.end(1) + len(loop[1])]
            while (sentence := _SENTENCE.match(rest)) and sentence[0].strip() not in map(str.strip, kept):
                kept.append(sentence[0])
                rest = rest[sentence.end() :]
            return "".join(kept)
    return None
