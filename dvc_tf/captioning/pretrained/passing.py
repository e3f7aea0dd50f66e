"""Whether a track begins with someone's arrival, or ends with their leaving."""

import numpy as np

from dvc_tf.captioning.pretrained import boxes
from dvc_tf.captioning.pretrained.tracks import Sighting, Track
from dvc_tf.captioning.pretrained.watch import Watch

EDGE = 0.04
"""A box within this share of the picture's edge touches it."""
GONE = 0.3
"""At least this share of the pixels differ where someone has come or gone."""


def arrives(seen: Watch, track: Track, low: int, high: int) -> bool:
    first = track.sightings[0]
    return low <= first.moment < high and _passes(seen, track, track.sightings, first.moment - 4)


def leaves(seen: Watch, track: Track, low: int, high: int) -> bool:
    last = track.sightings[-1]
    if track.gone is None or not low <= last.moment < high:
        return False
    return _passes(
        seen, track, track.sightings[::-1], min(max(track.gone, last.moment + 4), len(seen.times) - 1)
    )


def _passes(seen: Watch, track: Track, sightings: list[Sighting], absent: int) -> bool:
    """Whether the first of `sightings` is at the end of a way through the picture's edge.

    The detector also loses people who stay, so at the moment `absent` the pixels must show them gone too.
    """
    end = sightings[0]
    if absent < 0 or len(sightings) < 2:
        return False
    inner = next((one for one in sightings if abs(one.moment - end.moment) >= 4), sightings[-1])
    outwards = np.concatenate([inner.box[:2] - end.box[:2], end.box[2:] - inner.box[2:]])
    # A box that the edge cuts off shows its movement on its far side.
    outwards = np.maximum(outwards, np.roll(-outwards, 2))
    pace = (end.box - sightings[1].box) / abs(end.moment - sightings[1].moment)
    beyond = boxes.union([end.box + (end.box - inner.box) / 2, end.box + 2 * pace])
    if not ((np.concatenate([beyond[:2], 1 - beyond[2:]]) < EDGE) & (outwards > EDGE)).any():
        return False
    for other in seen.people:
        if other is not track and absent in seen.present(other):
            box = other.box_at(absent)
            if boxes.shared(box, end.box) > 0.3 * boxes.area(end.box) and other.colours() @ end.colours > 0.8:
                return False
    return seen.differs(end.box, end.moment, absent) > GONE
