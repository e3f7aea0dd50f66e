"""A user's labels with their videos: what can be learnt from, and what is held out."""

import collections
import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from dvc_tf import progress, storage
from dvc_tf.adapting import cache
from dvc_tf.captioning.pretrained import wording
from dvc_tf.errors import DvcError
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.repair import REPAIRS, repair_events
from dvc_tf.formats.splits import TrueEvent, read_split
from dvc_tf.storage import digests

logger = logging.getLogger("dvc_tf.adapt")

LEAST_VIDEOS, LEAST_EVENTS = 3, 20
MAX_CHARACTERS = 600
ROUNDING_SECONDS = 0.05
HELD_SHARE, MOST_HELD_EVENTS = 0.2, 100
OVERSHOOT = 1.5
"""A long video is passed over if it would make the held-out events this many times as many."""
_ENGLISH = "the and with is of are to an on into from while his her their at then for"
_OTHERS = (
    "der die das ein eine einen und mit ist auf el la los las un una en y con del le les une et du de dans "
    "sur est het een um uma com il che di si się na och ett ve bir yang dan"
)
KNOWN_WORDS = 0.5
"""English has at least this share of words that are one token for the model."""


class Label(NamedTuple):
    start: float
    end: float
    sentences: tuple[str, ...]


class Video(NamedTuple):
    """`digest` tells the file's content. It is `whole` if no event of it was left out as a draft."""

    name: str
    path: str
    digest: str
    duration: float
    labels: tuple[Label, ...]
    whole: bool = True
    held_out: bool = False

    def study_file(self, folder: str) -> str:
        """One that was made for a held-out video serves for training too."""
        stem = storage.join(folder, cache.name_of(self.digest, [label[:2] for label in self.labels]))
        if self.held_out or storage.exists(f"{stem}.held.tfrecord"):
            return f"{stem}.held.tfrecord"
        return f"{stem}.video.tfrecord"


def read_videos(labels: storage.Paths, videos: storage.Paths, **hints: Any) -> list[Video]:
    """In the order of their names, with some held out. `hints` are keywords of `read_annotations`."""
    files, source = VideoFiles(videos), ", ".join(storage.as_paths(labels))
    split = read_split("train", storage.as_paths(labels), durations=files, **hints)
    usable, drafts, wordless = {}, 0, 0
    for name in sorted(split.videos):
        every = split.true_events(name)
        trusted = [event for event in every if event.labelled_by != "model" or event.checked]
        worded = [event for event in trusted if wording.words(event.sentence)]
        drafts, wordless = drafts + len(every) - len(trusted), wordless + len(trusted) - len(worded)
        if worded:
            usable[name] = worded, len(worded) == len(every)
    if drafts:
        logger.warning("%s: %d drafts that nobody has checked are not learnt from", source, drafts)
    if wordless:
        logger.warning("%s: %d events with no sentence are not learnt from", source, wordless)
    paths = {name: files.data[found] for name, found in match_ids(usable, files.data).items()}
    if lacking := [name for name in usable if name not in paths]:
        raise DvcError(
            f"{source}: --videos has no file for {len(lacking)} of the {len(usable)} labelled videos: "
            f"{', '.join(lacking[:5])}. Add them, or take their labels out"
        )

    found, repairs = [], collections.Counter[str]()
    for name, (events, whole) in progress.bar("Checking", len(usable), usable.items(), unit="video", delay=2):
        duration = files.of(paths[name])
        kept, counts = repair_events(events, duration)
        counts["overlong"] -= sum(duration < event.end <= duration + ROUNDING_SECONDS for event in events)
        repairs += counts
        own = sorted(_label(f"{source}: video {name}", event) for event in kept)
        if own:
            path = storage.absolute(paths[name])
            found.append(Video(name, path, digests.sampled(path), duration, tuple(own), whole))
    if repairs["outside"] > sum(len(video.labels) for video in found):
        raise DvcError(f"{source}: most events lie outside their videos; give seconds, or frames with --fps")
    for kind, count in repairs.items():
        logger.warning("%s: %d events are %s", source, count, REPAIRS[kind])
    _check_count(source, found, drafts)
    return _with_held_out(found)


def _label(place: str, event: TrueEvent) -> Label:
    sentences = tuple(wording.plain(text) for text in (event.sentence, *event.others) if wording.words(text))
    if (longest := max(map(len, sentences))) > MAX_CHARACTERS:
        raise DvcError(
            f"{place}: the label at {event.start:g} s has {longest:,} characters, and the limit is "
            f"{MAX_CHARACTERS}; shorten it, or split the event"
        )
    return Label(event.start, event.end, sentences)


def _check_count(source: str, videos: Sequence[Video], drafts: int) -> None:
    files, events = len({video.digest for video in videos}), sum(len(video.labels) for video in videos)
    if files < LEAST_VIDEOS or events < LEAST_EVENTS:
        advice = "Check more drafts with `dvc-tf review`" if drafts else "Label more"
        raise DvcError(
            f"{source}: too few labels: {events} events in {files} videos. Adapting needs {LEAST_EVENTS} "
            f"events in {LEAST_VIDEOS} videos, since it tests itself on whole videos. {advice}"
        )


def _with_held_out(videos: Sequence[Video]) -> list[Video]:
    """By content, so that a copy under another name stays on the same side, and new labels change little."""
    counts: Mapping[str, int] = collections.Counter(v.digest for v in videos for _ in v.labels)
    total = sum(counts.values())
    held: list[str] = []
    wanted = min(HELD_SHARE * total, MOST_HELD_EVENTS)
    for digest in sorted(counts, key=lambda digest: hashlib.sha256(digest.encode()).digest()):
        taken = sum(counts[other] for other in held)
        if taken < wanted and taken + counts[digest] <= OVERSHOOT * wanted:
            held.append(digest)
    left = counts.keys() - held
    if sum(counts[digest] for digest in held) < wanted / 2 and len(left) > 1:
        held.append(min(left, key=lambda digest: (counts[digest], digest)))
    return [video._replace(held_out=video.digest in held) for video in videos]


def check_language(source: str, videos: Sequence[Video], encode: Callable[[str], list[int]]) -> None:
    """The model writes only English. `encode` is its tokenizer."""
    sentences = [text for video in videos for label in video.labels for text in label.sentences]
    sample = " ".join(sentences[:: 1 + len(sentences) // 2000])
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", sample).lower())
    english, others = (sum(word in known.split() for word in words) for known in (_ENGLISH, _OTHERS))
    known = sum(len(encode(f" {word}")) == 1 for word in words)
    has_grammar = english > 0.05 * len(words)  # Then the strange words are a trade's own.
    if others > max(english, 0.05 * len(words)) or (not has_grammar and known < KNOWN_WORDS * len(words)):
        raise DvcError(
            f"{source}: labels such as {sentences[0][:80]!r} are not English, which is all that the local "
            "model can write. `dvc-tf train` learns any language, and `caption --endpoint` writes many"
        )
