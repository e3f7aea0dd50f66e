"""Events as lines for a terminal."""

from collections.abc import Iterable

from dvc_tf.timeline import Event
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import clock, cues, one_line


def text(captions: Captions) -> str:
    """One line an event, in time order: `0:03.0 - 0:09.5  a man opens the door`. Several videos are named."""
    if len(captions.videos) == 1 and not captions.several:
        return lines(captions.only()[1].events)
    return "\n".join(f"{one_line(name)}\n{lines(video.events)}" for name, video in captions.videos.items())


def lines(events: Iterable[Event], duration: float = 0.0) -> str:
    """Times are as wide as `duration` at least, so that lines which are printed one by one align."""
    rows = [(clock(cue.start, decimals=1), clock(cue.end, decimals=1), cue.sentence) for cue in cues(events)]
    width = max([len(clock(duration, decimals=1)), *(len(end) for _, end, _ in rows)])
    return "".join(
        f"{start:>{width}} - {end:>{width}}  {words}".rstrip() + "\n" for start, end, words in rows
    )
