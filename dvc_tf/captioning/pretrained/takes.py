"""Tell where one camera keeps running, and where a video is edited from short shots."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import motion
from dvc_tf.captioning.pretrained.motion import Moment
from dvc_tf.captioning.pretrained.scan import unit
from dvc_tf.media.encoders import Encode

LONG_SECONDS, MOST_OF_THE_VIDEO = 45.0, 2 / 3
"""A take of either length comes from a running camera. An editor seldom leaves a shot that long."""
BLOCK_SECONDS = 300.0
"""A longer take is handed on in parts, so that memory does not grow with it."""
SCRAP = 4
"""Fewer frames make no event of their own, so they stay with the take beside them."""
MUCH, NEARLY_ALL = 0.5, 0.8
"""Shares of the picture's pattern that a frame loses."""
JUMP = 0.15
"""Two slides of one layout share their pattern, but this share of a still picture changes between them."""
ALIKE_AT_REST, ALIKE_IN_HAND, ALIKE_IN_A_RUSH = 0.8, 0.5, 0.35
"""Cosines between the rows of two frames that share little pattern. Below these there is a cut.

A camera at rest has no other cause to lose its picture. One in hand jerks, and a swift pan loses every frame.
"""
AT_REST = 0.005
"""The most by which a camera at rest moves the picture in a frame."""


class Stretch(NamedTuple):
    """With `moments`, a take or a part of one. Without, any number of short shots."""

    start: float
    end: float
    moments: list[Moment]
    take: int = 0


def stretches(
    frames: Iterable[tuple[float, np.ndarray]], count: int, duration: float, encode: Encode
) -> Iterator[Stretch]:
    """The stretches that cover `count` evenly spread frames."""
    step = duration / count
    block = round(BLOCK_SECONDS / step)
    least = min(LONG_SECONDS / step, MOST_OF_THE_VIDEO * count)
    held: list[Moment] = []
    done = first = take = 0  # Frames that are handed on, the first that is held, and the first of this take

    def hand_on(size: int) -> Iterator[Stretch]:
        nonlocal done, first, held
        if done < first:
            yield Stretch(seconds(done), seconds(first), [])
        yield Stretch(seconds(first), seconds(first + size), held[:size], take)
        done = first = first + size
        held = held[size:]

    def seconds(index: int) -> float:
        return duration if index == count else round(index * step, 3)

    for index, (moment, cut) in enumerate(_with_cuts(frames, encode)):
        scrap = count - index < SCRAP or (index - take < SCRAP and done == take)
        if cut and not scrap:
            if index - take >= least:
                yield from hand_on(len(held))
            held, first, take = [], index, index
        held.append(moment)
        if len(held) >= block * 5 // 4:
            quiet = np.convolve([m.changed.mean() for m in held], np.ones(5), "same")[block * 3 // 4 : block]
            yield from hand_on(block * 3 // 4 + int(quiet.argmin()))
    if count - take >= least:
        yield from hand_on(len(held))
    else:
        yield Stretch(seconds(done), duration, [])


def _with_cuts(frames: Iterable[tuple[float, np.ndarray]], encode: Encode) -> Iterator[tuple[Moment, bool]]:
    """Each moment, and whether a cut comes before it. A swift pan also loses the picture's pattern."""
    watched, kept = itertools.tee(frames)
    pairs = itertools.pairwise(itertools.chain(motion.watch(watched), [None]))
    before, frame_before, row_before = None, np.zeros(0), None
    for (moment, following), (_, frame) in zip(pairs, kept, strict=True):
        assert moment is not None
        neighbours = [other for other in (before, following) if other is not None]
        around = max((other.lost for other in neighbours), default=0.0)
        cut, row = moment.lost >= MUCH and around == 0, None  # One slide follows another.
        loses_pattern = moment.lost >= (MUCH if around < 0.1 else NEARLY_ALL)  # A banner outlasts a cut.
        jumps = moment.changed.mean() >= JUMP * 255 and not any(other.changed.any() for other in neighbours)
        if not cut and (loses_pattern or jumps):
            row = _row(encode, frame)
            row_before = _row(encode, frame_before) if row_before is None else row_before
            cut = row @ row_before < _least_alike(neighbours)
        yield moment, cut
        before, frame_before, row_before = moment, frame, row


def _least_alike(neighbours: list[Moment]) -> float:
    if all(other.lost >= MUCH for other in neighbours):
        return ALIKE_IN_A_RUSH
    at_rest = all(other.lost < MUCH and np.abs(other.pan).max() < AT_REST for other in neighbours)
    return ALIKE_AT_REST if at_rest else ALIKE_IN_HAND


def _row(encode: Encode, frame: np.ndarray) -> np.ndarray:
    return unit(next(encode([frame])))
