"""From an archive to the moments that fit a text.

One pass over all rows finds the likeliest videos. In these, each span that stands out in the picture and each
sentence is a candidate, and is scored by its pictures and its words. A `strength` of 1 is the threshold.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf import progress
from dvc_tf.errors import DvcError
from dvc_tf.moments import spans, words
from dvc_tf.moments.archive import Archive, Video, leave_out
from dvc_tf.moments.rows import Rows
from dvc_tf.moments.sentences import SCALE, Sentence
from dvc_tf.moments.variety import Variety

LIKELIEST_VIDEOS, LEAST_SPANS = 20, 3
SHARED_WORDS = 0.4
"""A sentence's fit is its cosine with the text, and this times the share of the text's words that it has."""
SENTENCE_WEIGHT = 0.18
"""Of a fit, beside a picture's cosine."""
SOFTNESS = 0.04
"""A span's pictures score by a soft maximum of their cosines, at this temperature."""
CONTEXT, SAME_VIEW = 0.55, (0.45, 0.6)
"""Before one camera, so much of a score is the whole video's best: who is there shows best in a few frames.

The view counts as one from the first to the second of these mean cosines between the video's rows.
"""
BEST_ROW_LUCK = 0.04
"""What the best of a video's rows owes to luck."""
OWN_TIMES = 0.003
"""A sentence's span gains this and any other loses it, since its ends are likelier to be an event's."""
PICTURE_BAR, SENTENCE_BAR = (0.05, 0.0295), (0.26, 0.099)
"""Each threshold at its lowest, and as a multiple of the archive's `luck`."""
BOTH_BAR = 0.92
"""Luck seldom strikes twice, so the threshold of a sum is this share of the sum of thresholds."""
KINSHIP, KINSHIP_BAR = (0.0, 0.1), (1.2, 0.95)
"""A text that is unlike all captions needs more: from its mean cosine with them to a threshold's factor."""
ALONE = 1.4
"""Pictures or words this strong need no support from the other."""
WEAKEST = 0.6
"""Once something fits, moments down to this strength of their own follow it."""
LEAST_MATCH, LEAST_DESCRIBED = 0.3, 0.25
"""The fit from which a sentence is shown, and the share of a span that captions cover if it is described."""
SHORTEST_SECONDS, SENTENCE_SECONDS = 1.0, 10


class Moment(NamedTuple):
    """A result. `score` is from 0 to 1, and the best result's is above a half.

    `matched` is the caption or speech that fits, `path` the video's file, and `clip` the clip that was
    written. Each is None where there is none.
    """

    video: str
    start: float
    end: float
    score: float
    matched: str | None = None
    path: str | None = None
    clip: str | None = None


class _Candidate(NamedTuple):
    """`own` is its strength without the rest of its video. `exact` is a level of `words`, or 0."""

    video: str
    start: float
    end: float
    strength: float
    own: float
    exact: float
    matched: str | None


class _Said(NamedTuple):
    """For each sentence of a video, its fit and its exactness."""

    fits: np.ndarray
    exact: np.ndarray


class _Seen:
    """One video's pictures against a text. `sameness` is 0 for edited video, and 1 for a fixed camera."""

    def __init__(self, rows: Rows, queries: np.ndarray) -> None:
        cosines = rows.cosines(queries)
        self._rows, self._whole = rows, cosines[:, 0]
        self.duration = float(rows.meta["duration"])
        self._step = self.duration / len(cosines)
        self.best = float(cosines[:, 1:].max(0).mean()) - BEST_ROW_LUCK
        self.sameness = float(np.interp(np.sum(rows.mean(0, len(cosines)) ** 2), SAME_VIEW, (0, 1)))

    def spans(self) -> Iterator[tuple[float, float]]:
        for first, stop in spans.standing_out(self._rows, self._whole, self._step):
            yield first * self._step, min(stop * self._step, self.duration)

    def score(self, start: float, end: float) -> float:
        first = min(round(start / self._step), len(self._whole) - 1)
        cosines = self._whole[first : max(round(end / self._step), first + 1)]
        return SOFTNESS * float(np.log(np.exp(cosines / SOFTNESS).mean())) - spans.doubt(end - start)


def _bar(bar: tuple[float, float], variety: Variety) -> float:
    return max(bar[0], bar[1] * variety.luck)


class Ranking:
    """Making it reads every row of the archive once."""

    def __init__(self, archive: Archive, text: str) -> None:
        self._archive, english = archive, words.english(text)
        self._queries = {origin: make(english) for origin, make in archive.queries.items() if english}
        self._shown, self._told = {origin: Variety() for origin in self._queries}, Variety()
        self._kinship, self._is_name = 0.0, False
        self._said = self._read_sentences(text, english)
        self._peaks = dict(self._read_pictures())
        self._picture_bars = {origin: _bar(PICTURE_BAR, own) for origin, own in self._shown.items()}
        self._sentence_bar = _bar(SENTENCE_BAR, self._told)
        self._strangeness = float(np.interp(self._kinship, KINSHIP, KINSHIP_BAR))
        if not self._peaks and not self._said:
            if archive.queries and not english:
                raise DvcError("pictures are searched in English; for other words, give captions too")
            raise DvcError("none of the videos, features or captions can be read")

    def _read_pictures(self) -> Iterator[tuple[str, float]]:
        videos = self._archive.videos.values()
        for video in progress.bar("Searching", len(videos), videos, unit="video", delay=2):
            if video.rows is not None and (origin := video.rows.origin) in self._queries:
                try:
                    cosines = video.rows.cosines(self._queries[origin][:1], variety=self._shown[origin])
                    yield video.name, float(cosines.max())
                except DvcError as error:
                    leave_out(error)

    def _read_sentences(self, text: str, english: str) -> dict[str, _Said]:
        store = self._archive.store
        videos = [video for video in self._archive.videos.values() if video.tracks]
        if not videos:
            return {}
        query = store.encoder([english])[0] / SCALE if english else np.zeros(store.encoder.width, np.float32)
        cosines, tokens, counts, ends = [], bytearray(), [], [0]
        for video in videos:
            ends.append(ends[-1])
            for encoded in store.encoded([track.key for track in video.tracks]):
                cosines.append((rows := encoded.rows.astype(np.float32)) @ query)
                self._told.add(rows[:: 1 + len(rows) // 32], SENTENCE_SECONDS * len(rows))
                tokens += encoded.tokens.data
                counts.append(encoded.counts)
                ends[-1] += len(rows)
        concordance = words.Concordance(np.frombuffer(tokens, "<u4"), np.concatenate(counts))
        cosine = np.concatenate(cosines)
        self._kinship = float(cosine.sum()) / max(1, len(cosine))
        shares, exact = concordance.match(text, store.encoder.knows)
        self._is_name = bool(exact.any()) and all(t.is_name for t in words.terms(text, store.encoder.knows))
        fits = cosine + SHARED_WORDS * shares * bool(english)
        slices = itertools.starmap(slice, itertools.pairwise(ends))
        return {
            v.name: _Said(fits[at], exact[at])
            for v, at in zip(videos, slices, strict=True)
            if at.stop > at.start
        }

    def _strength(self, video: Video, picture: float | None, fit: float | None, described: bool) -> float:
        """Of a picture's cosine and a sentence's fit. Either is None where the video has none.

        Where a span is `described`, a poor fit speaks against its picture. Speech can only speak for it.
        """
        told, strange = self._sentence_bar, self._strangeness if described else 1.0
        if picture is None or video.rows is None:
            return (fit or 0.0) / told / strange
        seen = self._picture_bars[video.rows.origin]
        if fit is None:
            return picture / seen
        both = (picture + SENTENCE_WEIGHT * fit) / (BOTH_BAR * (seen + SENTENCE_WEIGHT * told)) / strange
        alone = max(picture / seen, fit / told)
        return max(both, min(alone / ALONE, 1 + both / 10) if described else alone)

    def _promise(self, video: Video) -> float:
        said = self._said.get(video.name)
        fit = float(said.fits.max()) if said else None
        strength = self._strength(video, self._peaks.get(video.name), fit, described=False)
        return _worth(strength, float(said.exact.max()) if said else 0)

    def _seen(self, video: Video) -> _Seen | None:
        if video.rows is None or video.name not in self._peaks:
            return None
        try:
            video.check_rows()
            return _Seen(video.rows, self._queries[video.rows.origin])
        except DvcError as error:
            leave_out(error)
            return None

    def _candidates(self, video: Video, count: int) -> Iterator[_Candidate]:
        """Its `count` best spans by the pictures, and the sentences that may be among the results."""
        seen, said, sentences = self._seen(video), self._said.get(video.name), list[Sentence]()
        for track in video.tracks:
            sentences += self._archive.store.sentences(track.key)
        best_fit = float(said.fits.max()) if said else 0.0

        starts, ends = (np.array([sentence[side] for sentence in sentences]) for side in (0, 1))
        describing = np.array([sentence.describes for sentence in sentences], bool)

        def candidate(start: float, end: float, index: int | None = None) -> _Candidate:
            """Of a span of the pictures, or of the sentence `index`."""
            shared = (np.minimum(ends, end) - np.maximum(starts, start)).clip(0) / (end - start)
            fit, exact, matched, gain = None, 0.0, None, 0.0
            if said:
                if index is None:
                    index, gain = int((shared * said.fits).argmax()), -OWN_TIMES
                    fit = float(shared[index] * said.fits[index])
                else:
                    fit, exact, gain = float(said.fits[index]), float(said.exact[index]), OWN_TIMES
                matched = sentences[index].text if exact or fit >= LEAST_MATCH else None
            described = bool(shared[describing].sum() >= LEAST_DESCRIBED)
            picture = seen.score(start, end) + gain if seen else None
            strength = own = self._strength(video, picture, fit, described)
            if seen and picture is not None:
                share = CONTEXT * seen.sameness
                fit = None if fit is None else fit + share * (best_fit - fit)
                strength = self._strength(video, picture + share * (seen.best - picture), fit, described)
            return _Candidate(video.name, start, end, strength, own, exact, matched)

        for span in itertools.islice(seen.spans() if seen else (), count):
            yield candidate(*span)
        if said:
            stated = next((track.duration for track in video.tracks if track.duration), np.inf)
            for index in np.argsort(-said.fits - 2 * said.exact, kind="stable")[: 4 * count]:
                yield candidate(*_within(sentences[index], seen.duration if seen else stated), index)

    def candidates(self, top: int) -> list[_Candidate]:
        """Best first. The likelier a video, the more of them it gives."""
        videos = [v for v in self._archive.videos.values() if v.name in self._peaks or v.name in self._said]
        likeliest = sorted(videos, key=self._promise, reverse=True)[: max(LIKELIEST_VIDEOS, top)]
        found: list[_Candidate] = []
        for place, video in enumerate(likeliest, 1):
            found += self._candidates(video, max(LEAST_SPANS, min(top, 3 * top // place)))
        return sorted(found, key=lambda one: _worth(one.strength, one.exact), reverse=True)

    def best(self, top: int) -> list[Moment]:
        found = self.candidates(top)
        if self._is_name:  # A name that is found needs no guesses at what it looks like.
            found = [one for one in found if one.exact or one.strength >= ALONE]
        anything_fits = any(one.strength >= 1 for one in found)
        moments: list[Moment] = []
        for one in found:
            if len(moments) == top:
                break
            is_wanted = one.exact or (anything_fits and one.own >= WEAKEST)
            if is_wanted and (span := _free_part(one, [m for m in moments if m.video == one.video])):
                score = round(1 - 1 / (1 + _worth(one.strength, one.exact)), 4)
                file = self._archive.videos[one.video].file
                moments.append(Moment(one.video, *span, score, one.matched, file))
        return moments


def _worth(strength: float, exact: float) -> float:
    """1 at the threshold. No strength reaches 2, so exact words come first."""
    return exact + (2 * strength / (1 + strength) if strength > 0 else 0)


def _within(sentence: Sentence, duration: float) -> tuple[float, float]:
    """Its span, at least a second long. It ends with the video, unless it lies wholly beyond."""
    start = max(0.0, sentence.start)
    end = max(sentence.end, start + SHORTEST_SECONDS)
    if start > duration:
        return start, end
    end = min(end, duration)
    return max(0.0, min(start, end - SHORTEST_SECONDS)), end


def _free_part(one: _Candidate, taken: Sequence[Moment]) -> tuple[float, float] | None:
    """What better moments leave of a candidate, if that is most of it."""
    start, end = round(one.start, 3), min(round(one.end, 3), one.end)
    whole = end - start
    for other in taken:
        if other.start < end and start < other.end:
            start, end = (start, other.start) if other.start - start > end - other.end else (other.end, end)
    return (start, end) if end - start >= max(0.7 * whole, min(whole, SHORTEST_SECONDS)) else None
