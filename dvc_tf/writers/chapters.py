"""Events as the `0:00 Title` list that video sites take in a description."""

import logging
from itertools import pairwise

from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import clock, cues

logger = logging.getLogger("dvc_tf.writers")

FEWEST_CHAPTERS = 3
SHORTEST_SECONDS = 10


def chapters(captions: Captions) -> str:
    """The first chapter starts at 0:00, as the sites demand. Events that start in one second share a line."""
    name, video = captions.only()
    titles: dict[int, list[str]] = {}
    for cue in cues(video.events):
        if cue.sentence:
            titles.setdefault(int(cue.start), []).append(cue.sentence.replace("\n", " "))
    starts = [0, *list(titles)[1:]] if titles else []
    edges = [*starts, video.duration] if video.duration else starts
    if len(starts) < FEWEST_CHAPTERS or any(b - a < SHORTEST_SECONDS for a, b in pairwise(edges)):
        message = "video %s: YouTube shows chapters only if there are %d or more, each of at least %d s"
        logger.warning(message, name, FEWEST_CHAPTERS, SHORTEST_SECONDS)
    return "".join(
        f"{clock(start)} {' / '.join(words)}\n" for start, words in zip(starts, titles.values(), strict=True)
    )
