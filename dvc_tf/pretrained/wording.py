"""Trim a frame captioner's English to a caption, and tell when two captions say the same."""

import re

MIN_CLAUSE_WORDS = 4

_FRAMING = re.compile(
    r"""^(?:
        (?:in\s+)?(?:the|this)\s+(?:image|video|picture|photo|frame)
        (?:,|\s+(?:shows|depicts|features|captures|displays))\s+(?:there\s+(?:is|are)\s+|we\s+(?:can\s+)?see\s+)?
      | an?\s+(?:close-up(?:\s+(?:view|shot|image))?|view|shot|picture|photo|image)\s+of\s+
      | a\s+scene\s+(?:of|from|where|with)\s+
    )+""",
    re.IGNORECASE | re.VERBOSE,
)
_GUESS = re.compile(
    r",\s+(?:which\s+(?:is\s+)?)?(?:likely|possibly|probably|perhaps|presumably|suggest|indicat|appears|seems)"
)
_FOCUS = re.compile(r",\s+(?:specifically\s+)?focusing\s+on\s+")
_LINKS = "a an and are as at by for from in into is it its of on or that the their there to which while with"
_LINK_WORDS = frozenset(_LINKS.split())


def clean(text: str, finished: bool = True) -> str:
    """One sentence, without an opening about the picture itself or a closing guess.

    A sentence that was not `finished` is cut back to its last whole clause.
    """
    text = " ".join(text.split())
    text = _FRAMING.sub("", text) or text
    text = _FOCUS.sub(", with ", text)
    if guess := _GUESS.search(text):
        text, finished = text[: guess.start()], True
    if not finished:
        text = whole_clauses(text) or text
        words = text.split()
        while len(words) > 1 and words[-1].lower() in _LINK_WORDS:
            words.pop()
        text = " ".join(words)
    text = text.strip(" ,;:.")
    return text and text[0].upper() + text[1:] + ("" if text[-1] in "!?" else ".")


def whole_clauses(text: str) -> str:
    """`text` up to its last comma that ends a clause and not an item of a list of adjectives; else empty."""
    parts = text.split(",")[:-1]
    while parts and len(parts[-1].split()) < MIN_CLAUSE_WORDS:
        parts.pop()
    return ",".join(parts)


def say_the_same(first: str, second: str) -> bool:
    """Whether one only adds a little to the other. A changed word, such as a number, is news."""
    few, many = sorted((set(re.findall(r"\w+", s.lower())) - _LINK_WORDS for s in (first, second)), key=len)
    return few <= many and 4 * len(few) >= 3 * len(many)
