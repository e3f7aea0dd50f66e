"""A video's summary: its own sentences, with repeats folded and the unusual kept. It writes nothing new."""

import collections
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from dvc_tf.captioning.pretrained import wording
from dvc_tf.timeline import Event, Statement

CHARACTERS, STATEMENTS = 800, 10
"""With its times, this much is read in a minute."""
SPEECH_SHARE = 1 / 3
LEAST_CLAUSE_WORDS = 5
UNSURE_WORTH = 0.25
"""What is unusual is often what a model got wrong."""
STAY_WORTH = 0.25
"""That somebody is still there is less news than that they came or went."""
_PERSON = re.compile(r"(A|The) ((?:person|man|woman) in an? \w+ top) (.+)\.")
_STAY = re.compile(
    r"(?P<who>(A|The) (person|man|woman)( in an? \w+ top)?) (stays|stands|sits|is|moves about) "
    r"((?P<at>at an? \w+)|on the left|on the right|in the middle|in view)( (in|of) the \w+( room| lot)?)?\."
)
_ARTICLES = frozenset(("a", "an", "the"))


class _Topic(NamedTuple):
    """Words that hold for each of some events."""

    text: str
    events: list[Event]

    @property
    def unsure(self) -> bool:
        return all(event.unsure for event in self.events)


def summarise(events: Sequence[Event], speech: Sequence[Event] = ()) -> tuple[Statement, ...]:
    """Statements in the order in which each first holds."""
    told = [event for event in events if event.sentence.strip() and event.sentence != wording.NOT_DESCRIBED]
    told = [event for event in told if event.sentence != wording.STILL] or told
    quotes = [_Topic(f"“{topic.text}”", topic.events) for topic in _folded(speech, str)]
    heard = _chosen(quotes, round(CHARACTERS * SPEECH_SHARE), round(STATEMENTS * SPEECH_SHARE))
    most = min(STATEMENTS, round(math.sqrt(3 * len(told)) + 1))  # Fewer for a short video
    room = CHARACTERS - sum(len(topic.text) for topic in heard)
    seen = _chosen(_folded(told, _gist), room, min(most, STATEMENTS - len(heard)))
    topics = sorted([*seen, *heard], key=lambda topic: min(event.start for event in topic.events))
    return tuple(_paragraph(topics, _people(told)))


def _key(text: str) -> tuple[str, ...]:
    return tuple(word for word in wording.words(text) if word not in _ARTICLES)


def _gist(sentence: str) -> str:
    """Without a closing ", with ..." or ", doing ...", and without how or on which side somebody stays."""
    head = re.sub(r", (with |(?!\w*thing\b)\w+ing\b)[^,]*$", ".", sentence)
    gist = head if len(head.split()) >= LEAST_CLAUSE_WORDS else sentence
    if stay := _STAY.fullmatch(gist):
        return f"{stay['who']} is {stay['at'] or 'in view'}."
    return gist


def _folded(events: Iterable[Event], gist: Callable[[str], str]) -> list[_Topic]:
    """Events that have the same `gist` are told by what they share. A changed word is news."""
    groups = collections.defaultdict(list)
    for event in sorted(events, key=lambda event: event.start):
        if event.sentence.strip():
            groups[_key(gist(event.sentence)), event.unsure].append(event)
    topics = []
    for group in groups.values():
        same = len({_key(event.sentence) for event in group}) == 1
        topics.append(_Topic(group[0].sentence if same else gist(group[0].sentence), group))
    return topics


def _chosen(topics: list[_Topic], room: int, most: int) -> list[_Topic]:
    """First what fills the most time; then, again and again, what has the rarest words not yet said."""
    stays = [_STAY.fullmatch(topic.text) is not None for topic in topics]
    texts = [_gist(topic.text) if stay else topic.text for topic, stay in zip(topics, stays, strict=True)]
    words = [set(_key(text)) - wording.LINK_WORDS for text in texts]
    counts = collections.Counter(
        word for own, topic in zip(words, topics, strict=True) for word in own for _ in topic.events
    )
    total = sum(len(topic.events) for topic in topics)
    rarity = {word: math.log((total + 1) / count) ** 2 for word, count in counts.items()}
    seconds = [sum(event.end - event.start for event in topic.events) for topic in topics]
    chosen: list[int] = []

    def worth(i: int) -> tuple[float, float]:
        trust = UNSURE_WORTH if topics[i].unsure else 1.0
        news = sum(sorted(rarity[word] for word in words[i])[-2:]) if chosen else 0.0
        if stays[i]:
            news *= STAY_WORTH
        return trust * news, trust * seconds[i]

    while len(chosen) < most and (
        fitting := [
            i for i, topic in enumerate(topics) if i not in chosen and (len(topic.text) <= room or not chosen)
        ]
    ):
        best = max(fitting, key=worth)
        chosen.append(best)
        room -= len(topics[best].text)
        for word in words[best]:
            rarity[word] /= 10
    return [topics[i] for i in chosen]


def _people(events: Iterable[Event]) -> dict[Event, int]:
    """A number for each event's person. "A man in a red top" is a new one, and "The man ..." the latest."""
    people: dict[Event, int] = {}
    latest: dict[str, int] = {}
    for number, event in enumerate(sorted(events, key=lambda event: event.start)):
        if parts := _PERSON.fullmatch(event.sentence):
            article, person, _ = parts.groups()
            if article == "A" or person not in latest:
                latest[person] = number
            people[event] = latest[person]
    return people


def _paragraph(topics: list[_Topic], people: Mapping[Event, int]) -> list[Statement]:
    """A person is introduced once, and what they do next joins their statement."""
    statements: list[Statement] = []
    met: set[int] = set()
    open_for = None
    for topic in topics:
        text, spans = topic.text, tuple(sorted({(event.start, event.end) for event in topic.events}))
        last, open_for = open_for, None
        who = [people[event] for event in topic.events if event in people]
        if who and (parts := _PERSON.fullmatch(text)):
            _, person, deed = parts.groups()
            simple = len(spans) == 1 and not topic.unsure and "then" not in deed and "," not in deed
            if simple and who[0] == last:
                before = statements.pop()
                text, spans = f"{before.text[:-1]}, then {deed}.", before.spans + spans
            else:
                text = f"{'The' if met.issuperset(who) else 'A'} {person} {deed}."
                open_for = who[0] if simple else None
            met.update(who)
        statements.append(Statement(f"{text} (unsure)" if topic.unsure else text, spans))
    return statements
