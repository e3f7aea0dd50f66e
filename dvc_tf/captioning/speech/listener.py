"""Whisper hears only what a voice detector lets through, so silence and music give no words."""

import difflib
import functools
import logging
import os
import threading
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from dvc_tf import progress
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.media import sound
from dvc_tf.media.container import probe
from dvc_tf.timeline import Event

logger = logging.getLogger(__name__)

MODEL = "openai/whisper-base"
LEAST_LOG_PROBABILITY, MOST_COMPRESSION = -1.0, 2.4
"""Whisper's own signs of a guess and of a loop."""
NO_SPEECH, SURE_LOG_PROBABILITY = 0.6, -0.5
"""The detector lets a few notes through. Where Whisper thinks that nobody speaks, only sure words count."""
PAUSE_SECONDS, LINE_SECONDS = 1.0, 10.0
SAME_WORDS = 0.6
"""A line is one that another track has too, if this share of its letters is there at that time."""
_SENTENCE_ENDS = tuple(".!?。！？؟।")


class Listener:
    """The model is loaded when the first video with sound needs it."""

    def __init__(self) -> None:
        if find_spec("faster_whisper") is None:
            raise DvcError("--speech needs the speech extra: pip install '.[speech]'")
        self.model = MODEL
        self._turn = threading.Lock()  # The library keeps a recording's last time stamp on the model.

    def __call__(self, path: str) -> tuple[Event, ...]:
        """The lines of all sound tracks, in order. A dub or a commentary gives way to the first voice."""
        duration = probe(path).duration
        heard: list[Event] = []
        language = ""
        for track in sound.tracks(path):
            is_dub = language and track.language and track.language != language
            if heard and (is_dub or track.commentary):
                logger.info("%s: left out sound track %d, a translation or commentary", path, track.stream)
                continue
            heard += [line for line in self._listen(path, duration, track) if not _is_among(line, heard)]
            if heard and not language:
                language = track.language
        return tuple(sorted(heard, key=lambda line: line.start))

    def _listen(self, path: str, duration: float, track: sound.Track) -> Iterator[Event]:
        words: list[Event] = []
        name = f"Listening to {os.path.basename(path)}"
        with self._turn, progress.bar(name, duration, bar_format=progress.SHARE, delay=1) as bar:
            for start, samples in sound.blocks(path, duration, track):
                for word in self._words(path, start, samples):
                    words.append(word)
                    bar.update(max(0.0, word.end - bar.n))
                bar.update(max(0.0, start + len(samples) / sound.RATE - bar.n))
        return lines(words, duration)

    def _words(self, path: str, start: float, samples: np.ndarray) -> Iterator[Event]:
        if not samples.any():
            return
        # `multilingual` finds the language of each half minute. Naming one saves a pass over the first.
        segments, _ = self._whisper.transcribe(
            samples, language="en", multilingual=True, word_timestamps=True, beam_size=1, batch_size=1
        )
        for segment in segments:
            if segment.no_speech_prob > NO_SPEECH and segment.avg_logprob < SURE_LOG_PROBABILITY:
                continue
            if segment.avg_logprob < LEAST_LOG_PROBABILITY or segment.compression_ratio > MOST_COMPRESSION:
                span = start + segment.start, start + segment.end
                logger.warning("%s: a voice from %.0f to %.0f s was not understood", path, *span)
            else:
                yield from (Event(start + w.start, start + w.end, w.word) for w in segment.words)

    @functools.cached_property
    def _whisper(self) -> Any:
        from dvc_tf.captioning.speech import whisper

        try:
            return whisper.load(self.model)
        except DvcError as error:
            raise Unavailable(str(error)) from error


def _is_among(line: Event, others: Iterable[Event]) -> bool:
    """Recorders write a mix of all sources beside a track for each."""
    then = " ".join(other.sentence for other in others if other.start < line.end and line.start < other.end)
    own, theirs = ("".join(filter(str.isalnum, text.lower())) for text in (line.sentence, then))
    matches = difflib.SequenceMatcher(None, own, theirs, autojunk=False).get_matching_blocks()
    return sum(match.size for match in matches if match.size > 1) >= SAME_WORDS * len(own)


def lines(words: Iterable[Event], duration: float) -> Iterator[Event]:
    """Words, which bring their own spaces, joined up to a sentence's end, a pause, or LINE_SECONDS."""
    groups: list[list[Event]] = []
    for word in words:
        if (
            not groups
            or groups[-1][-1].sentence.rstrip("\"'”) ").endswith(_SENTENCE_ENDS)
            or word.start - groups[-1][-1].end >= PAUSE_SECONDS
            or word.end - groups[-1][0].start > LINE_SECONDS
        ):
            groups.append([])
        groups[-1].append(word)
    for group in groups:
        text = "".join(word.sentence for word in group).strip()
        if any(map(str.isalnum, text)):
            end = min(round(max(float(group[-1].end), 0.02), 2), duration)
            yield Event(max(0.0, round(min(float(group[0].start), end - 0.02), 2)), end, text)
