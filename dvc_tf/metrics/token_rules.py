"""The token shapes of Stanford's PTBTokenizer 3.4.1, as observed on ASCII text.

At each place the rule with the longest match wins, and the earlier of equals. Where a rule has a group
named `token`, the rest of its match is context: it counts towards the length, and is read again.
Characters outside ASCII, which only the Unicode-aware mode lets through, are letters.
"""

import re
from collections.abc import Callable
from typing import NamedTuple


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    rewrite: Callable[[str], str]


def _any_of(words: str) -> str:
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)) + ")"


def _capitalized(words: str) -> str:
    return _any_of(" ".join(f"(?-i:{word[0].upper()}){word[1:]}" for word in words.split()))


def _named_brackets(token: str) -> str:
    return token.replace("(", "-lrb-").replace(")", "-rrb-")


def _plain_ticks(token: str) -> str:
    return token.replace("&apos;", "'")


def _plain_ampersands(token: str) -> str:
    return re.sub("(?i)&amp;", "&", token)


def _rule(pattern: str, rewrite: str | Callable[[str], str] = str) -> Rule:
    compiled = re.compile(pattern, re.IGNORECASE | re.ASCII)
    return Rule(compiled, rewrite if callable(rewrite) else lambda _: rewrite)


# Abbreviations, by the way in which they keep their dot.
_TITLES = """adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs
    elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl pfc ph
    pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm"""
_CLOSERS = """al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec esq
    est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon mont neb
    nev nov oct okla penn plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis
    wisc wyo"""
_IF_CAPITALIZED = "ark az del ill la mass miss ore pa tex wash"
_BEFORE_NUMBERS = "art ca fig figs no nos op pp prop"
_TITLE = rf"(?:{_any_of(_TITLES)}|m(?-i:[ft])g)"
_CLOSER = rf"(?:(?:ed|ph)\.d|{_any_of(_CLOSERS)}|{_capitalized(_IF_CAPITALIZED)}|pp?t(?-i:[ey])s?)"

# After one of these, the dot of a lone letter ends a sentence.
_OPENERS = r"""a about according additionally after an as at but earlier he her here however if in it last
    many more mr\. ms\. now once one other our she since so some such that the their then there these they
    this we what when while yet you"""
_EXTENSIONS = """bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf
    php pl png ppt ps py sql tar txt wav x xml zip"""
FUSED = {"cannot": 3, "gonna": 3, "gotta": 3, "wanna": 3, "lemme": 3, "gimme": 3}

_LETTER = r"[^\x00-@\[-`{-\x7f]"
_ALNUM = r"[^\x00-/:-@\[-`{-\x7f]"
_ACCENT = "&[aeiou](?:acute|grave|uml);"
_RUN = rf"(?:{_LETTER}|{_ACCENT})(?:{_ALNUM}|{_ACCENT})*"
_WORD = rf"{_RUN}(?:[.!?]{_RUN})*"
_TICK = "(?:'|&apos;)"
_ANY_TICK = "(?:['`]|&apos;)"
_CLITIC = rf"{_TICK}(?:[msd]|re|ve|ll)"
_ELIDED = rf"(?:[dol]{_ANY_TICK}{_ALNUM})?{_ALNUM}+"
_JOINED = rf"{_ELIDED}(?:[-_]{_ELIDED})*"
_INITIALS = r"[a-z](?:\.[a-z])+"
_NATIONS = r"(?:canada|sino|korean|eu|japan|non)-u\.s|u\.s\.-(?:u\.k|u\.s\.s\.r)"
_HYPHENATED = rf"[a-z0-9][a-z0-9.,]*(?:-(?:{_INITIALS}\.|[a-z0-9]+))+"
_COMPANY = r"(?-i:[A-Z]+(?:(?:(?i:&amp;)|[+&])[A-Z]+)+)"
_SLASH_PART = "[a-z0-9]+(?:-[a-z]+){0,2}"
_NAME = r"[a-z][-a-z0-9_:.]*"
_TAG = rf"""<(?:[!?][-a-z][^>]*|{_NAME}(?: +{_NAME}(?: *= *(?:'[^']*'|"[^"]*"))?)* */?|/{_NAME}) *>"""
_PATH = r'(?:/[^\s"<>|()]+[^\s"<>|.!?(){},-])?'
_EYE = "(?-i:[-^x=~<>'])"

# A pattern alone gives its own text. Beside it may stand the text to give instead, or a rewrite.
_SHAPES: list[str | tuple[str, str | Callable[[str], str]]] = [
    r"c\+\+|[cf]#",
    *(f"(?P<token>{word[:cut]}){word[cut:]}" for word, cut in FUSED.items()),
    "(?P<token>'t)(?:was|is)",
    _TAG,
    ("&(?:md|mdash|ndash);", "--"),
    ("&amp;", "&"),
    "&(?:ht|tl|ur|lr|qc|ql|qr|odq|cdq|#[0-9]+);",
    # Words, and words with apostrophes.
    rf"(?P<token>{_WORD}){_CLITIC}",
    rf"(?P<token>[a-z]*[a-mo-z])n{_ANY_TICK}t",
    _WORD,
    rf"{_TICK}n{_TICK}?|(?:dunkin|somethin|ol|[ldj]){_TICK}|{_TICK}(?:em|[2-9]0s|till?|cause)",
    rf"(?-i:[A-HJ-XZn]){_ANY_TICK}{_LETTER}{{2,}}",
    rf"{_LETTER}+[aeiouy]{_ANY_TICK}(?-i:[aeiouA-Z]){_LETTER}*",
    rf"cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_ANY_TICK}o",
    rf"(?P<token>y{_TICK}){_LETTER}",
    # Addresses and handles.
    r'https?://[^\s"<>|(){}]+[^\s"<>|.!?(){},-]',
    r'www\.(?:[^\s"<>|.!?(){},]+\.)+[a-z]{2,4}' + _PATH,
    r"(?:(?-i:[^\s\"`'<>|.!?(){},-_$])+\.)+(?:com|net|org|edu)" + _PATH,
    r'(?:<|&lt;)?[a-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?',
    rf"@[a-z_][a-z_0-9]*|#(?:{_LETTER}|{_ACCENT})+",
    (rf"(?P<token>{_CLITIC}|n{_ANY_TICK}t)[^a-z]", _plain_ticks),
    # Dates, numbers, fractions, fixed forms, words with slashes, and currencies.
    r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
    r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
    r"(?:\d{1,4}[- ])?\d{1,4}\\?/\d{1,4}",
    (rf"-[lr][rcs]b-|c\.d\.s|pro-|anti-|s&(?:amp;)?(?:p-500|ls)|cap{_TICK}n|c{_TICK}est", _plain_ampersands),
    rf"{_SLASH_PART}(?:\\?/{_SLASH_PART}){{1,2}}",
    r"(?-i:[A-Z]*)\$",
    # Abbreviations, years, file names, and a dot before other punctuation.
    rf"(?P<token>{_any_of(_BEFORE_NUMBERS)}\.)\s?\d",
    rf"(?P<token>[a-z])\.\s+(?:{_capitalized(_OPENERS)}|{_TAG})\s",
    rf"(?P<token>{_CLOSER}\.)[\s\S]{{2}}",
    rf"(?:{_INITIALS}|{_NATIONS}|{_TITLE}|[a-z])\.",
    rf"(?P<token>{_NATIONS})\s",
    rf"(?P<token>{_TICK}\d\d)\s",
    rf"(?P<token>{_ALNUM}+(?:\.{_ALNUM}+)*\.{_any_of(_EXTENSIONS)})[\s.?!,]",
    *(rf"(?P<token>{shape}\.)[,;:]" for shape in (_WORD, _HYPHENATED, _JOINED, _COMPANY)),
    # Telephone numbers, quotes, smileys and runs of one mark.
    (r"(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5}", _named_brackets),
    r"(?:\+{0,2}\d{2,4}\.)?\d{2,4}\.\d{3,4}\.\d{3,5}",
    ('"|&quot;', "''"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    (r"(?P<token>(?-i:[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]))[^a-z0-9]", _named_brackets),
    (rf"{_EYE}_{_EYE}|\({_EYE}[_.]?{_EYE}\)|\((?-i:[\^x=~<>']-[\^x=~<>'`])\)", _named_brackets),
    ("-{3,4}", "--"),
    "-+",
    (r"\.{3,5}|(?:\. ){2,4}\.", "..."),
    r"@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>",
    # Compounds, and whatever is left.
    _HYPHENATED,
    _JOINED,
    (_COMPANY, _plain_ampersands),
    ("(?P<token>')[a-z][^\\s]", "`"),
    (_CLITIC, _plain_ticks),
    (rf"n{_ANY_TICK}t", _plain_ticks),
    ("''|``|&apos;", "'"),
    (r"&nbsp;|[\x00-\x20\x7f]", ""),
    *zip(map(re.escape, "()[]{}"), ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], strict=True),
    ".",
]
RULES = [_rule(shape) if isinstance(shape, str) else _rule(*shape) for shape in _SHAPES]
