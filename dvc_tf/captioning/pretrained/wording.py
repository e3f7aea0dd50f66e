"""Trim a describer's English to a caption, and read a few things off one."""

import re

STILL, NOT_DESCRIBED = "Nothing moves.", "Not described."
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
LINK_WORDS = frozenset(_LINKS.split())
_PEOPLE = {
    "man": "man men guy gentleman",
    "woman": "woman women lady ladies",
    "boy": "boy boys",
    "girl": "girl girls",
    "child": "child children kid kids toddler baby",
    "person": "person people",
}
_PERSON = {word: kind for kind, words in _PEOPLE.items() for word in words.split()}
_ROLES = (
    "adult athlete chef cook couple crowd customer cyclist dancer doctor driver employee female figure human "
    "individual male pedestrian player presenter reporter shopper singer soldier speaker student teacher "
    "teenager visitor worker artist farmer fisherman friend guest gymnast officer passenger rider runner "
    "skier swimmer tourist"
)
HUMANS = frozenset(
    [*_PERSON, *_ROLES.split(), *(f"{role}s" for role in _ROLES.split()), "someone", "somebody", "he", "she"]
)


def plain(text: str) -> str:
    """One line, without control characters or the quotes and stars that chat models put around an answer."""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split()).strip("* ")
    return re.sub(r'^["“]([^"“”]*)["”]$', r"\1", text)


def background(context: str | None, speech: str) -> list[str]:
    """The lines that tell the local model what the user and the sound say."""
    lines = [f"About the video: {context}"] if context else []
    if speech:
        lines.append(f'Someone says: "{speech}"')
    return lines


def is_finished(text: str) -> bool:
    return re.search(r"(?<!\b[A-Z])(?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\bvs)[.!?]\W*$", text) is not None


def with_passage(text: str, way: str, through: bool) -> str:
    """Add to "A dog is running." which `way` it goes. A sentence of another form stays as it is."""
    parts = re.fullmatch(r"(.+?) (is|are) (\w+ing\b.*)\.", text)
    if (
        parts is None
        or not way
        or re.search(r"\b(enter|leav|exit|arriv|com|park|stand|sit|ly)\w*(s|ing|ed)\b", text)
    ):
        return text
    s = "s" if parts[2] == "is" else ""
    edge = {"upwards": "at the top", "downwards": "at the bottom"}.get(way, way)
    if through:
        return f"{parts[1]} come{s} into view, {parts[3]}, and leave{s} {edge}."
    return f"{parts[1]} move{s} {way}, {parts[3]}." if edge == way else text


def speaks_of_people(text: str) -> bool:
    """Whether the sentence puts somebody in the picture, as "There are no people" does not."""
    said = words(text)
    return any(
        word in HUMANS and not {"no", "without", "any"} & set(said[max(i - 2, 0) : i])
        for i, word in enumerate(word.removesuffix("'s") for word in said)
    )


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:['-]\w+)*", text.lower())


def subject(text: str) -> str | None:
    """The kind of the first person that the sentence speaks of."""
    return next((_PERSON[word] for word in words(text) if word in _PERSON), None)


def names(text: str) -> set[str]:
    """The capitalised words after the first, and all that stands in quotes, in lower case."""
    found = re.findall(r'(?<=\s)[A-Z][a-z]\w+|"[^"]+"?', text)
    return set(words(" ".join(found)))


def clean(text: str, finished: bool = True) -> str:
    """One sentence, without an opening about the picture itself or a closing guess.

    A sentence that was not `finished` is cut back to its last whole clause.
    """
    text = plain(text)
    text = _FRAMING.sub("", text) or text
    text = _FOCUS.sub(", with ", text)
    if guess := _GUESS.search(text):
        before, after = text[: guess.start()], text[guess.end() :].partition(",")[2]
        if after:  # An aside: the action may follow it.
            text = before + after
        elif len(before.split()) >= MIN_CLAUSE_WORDS or not re.match(r", (appears|seems)", guess[0]):
            text, finished = before, True
    if not finished:
        text = whole_clauses(text) or text
        kept = text.split()
        while len(kept) > 1 and kept[-1].lower() in LINK_WORDS:
            kept.pop()
        text = " ".join(kept)
    return sentence(text)


def sentence(text: str) -> str:
    """With a capital and one full stop."""
    text = text.strip(" ,;:.")
    return text and text[0].upper() + text[1:] + ("" if text.endswith(("!", "?", '."')) else ".")


def whole_clauses(text: str) -> str:
    """`text` up to its last comma that ends a clause and not an item of a list of adjectives; else empty."""
    parts = text.split(",")[:-1]
    while parts and len(parts[-1].split()) < MIN_CLAUSE_WORDS:
        parts.pop()
    return ",".join(parts)


def say_the_same(first: str, second: str) -> bool:
    """Whether one only adds a little to the other. A changed word, such as a number, is news."""
    few, many = sorted((set(words(s)) - LINK_WORDS for s in (first, second)), key=len)
    return few <= many and 4 * len(few) >= 3 * len(many)
