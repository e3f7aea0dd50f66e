import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.windows import caption_clips
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Clip, Event


def thirds(clip):
    edges = np.linspace(0, clip.duration, 4).tolist()
    return [Event(a, b, f"{clip.features[0, 0]} {a}") for a, b in itertools.pairwise(edges)]


class Backend:
    """Holds every clip to its limits. A given segment's sentence is the value of its middle row."""

    def __init__(self, find=thirds, **limits):
        self.description = {"feature_width": 1, "max_events": 3, "max_rows": 50, "window_seconds": 60.0}
        self.description |= {"finds_events": True, **limits}
        self.find, self.calls = find, []

    def caption(self, clips):
        self.calls.append(clips)
        assert all(0 < len(clip.features) <= self.description["max_rows"] for clip in clips)
        return [self.find(clip) if clip.segments is None else self.describe(clip) for clip in clips]

    def describe(self, clip):
        assert 0 < len(clip.segments) <= self.description["max_events"]
        assert all(0 <= start < end <= np.float32(clip.duration) for start, end in clip.segments)
        rows = (clip.segments.mean(1) / clip.duration * len(clip.features)).astype(int)
        return [
            Event(*span, str(clip.features[row, 0])) for span, row in zip(clip.segments, rows, strict=True)
        ]


def clock(rows, duration, segments=None):
    """A clip whose rows hold their own time."""
    times = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) * duration / rows
    return Clip(times, duration, None if segments is None else np.array(segments, np.float32).reshape(-1, 2))


def test_ordinary_clips_pass_through_in_one_call():
    backend, clips = Backend(), [clock(50, 60.0), clock(1, 500.0), clock(5, 5.0, [[3, 4], [0, 1]])]
    answers = caption_clips(backend, clips)
    [call] = backend.calls
    assert all(sent is clip for sent, clip in zip(call, clips, strict=True))
    assert answers == backend.caption(clips)
    assert caption_clips(backend, []) == []


@given(st.integers(2, 600), st.floats(61, 4000))
def test_a_long_clip_is_captioned_to_its_end(rows, duration):
    backend = Backend()
    short, events = caption_clips(backend, [clock(3, 3.0), clock(rows, duration)])
    assert short == thirds(clock(3, 3.0))
    assert all(len(c.features) == 1 or c.duration <= 60.001 for call in backend.calls for c in call)
    assert events[0].start == 0
    assert max(event.end for event in events) == pytest.approx(duration)
    assert all(0 <= event.start < event.end <= duration for event in events)
    window = backend.calls[-1][-1].duration
    assert all(b.start - a.end < window / 6 for a, b in itertools.pairwise(events))


def test_an_event_that_two_windows_see_is_reported_once_and_whole():
    truth = [(10, 20), (46, 54), (80, 190), (230, 240)]
    rows = np.zeros((240, 1), np.float32)
    for number, (start, end) in enumerate(truth, 1):
        rows[start:end] = number

    def find(clip):
        places = {n: np.flatnonzero(clip.features == n) for n in np.unique(clip.features) if n}
        return [Event(float(p[0]), float(p[-1] + 1), str(n)) for n, p in places.items()]

    [events] = caption_clips(Backend(find, max_rows=100), [Clip(rows, 240.0)])
    assert [(event.start, event.end) for event in events] == truth


def test_an_event_in_the_overlap_stays_if_only_one_window_reports_it():
    backend = Backend(lambda clip: [Event(0.0, 2.0, str(clip.features[0, 0]))])
    [events] = caption_clips(backend, [clock(200, 200.0)])
    assert len(events) == sum(map(len, backend.calls)) > 3


@given(st.lists(st.tuples(st.floats(0, 0.99), st.floats(0.001, 1)), max_size=12), st.sampled_from([40, 900]))
def test_given_segments_keep_their_order_and_see_their_own_rows(places, rows):
    clip = clock(rows, float(rows), [(a * rows, min(a + length, 1) * rows) for a, length in places])
    [events] = caption_clips(Backend(), [clip])
    assert [[event.start, event.end] for event in events] == clip.segments.tolist()
    for event in events:
        slack = 1 + float(event.end - event.start) / 50
        assert float(event.sentence) == pytest.approx((event.start + event.end) / 2, abs=slack)


@pytest.mark.parametrize(
    ("clip", "limits", "cause"),
    [
        (Clip(np.zeros((3, 7)), 3.0), {}, "7 wide.*width of 1"),
        (Clip(np.zeros((0, 1)), 3.0), {}, "at least one row"),
        (Clip(np.zeros((3, 1)), float("nan")), {}, "duration"),
        (clock(3, 3.0, [[2, 1]]), {}, "2 to 1 s"),
        (clock(3, 3.0), {"finds_events": False}, "--events"),
    ],
)
def test_refusals(clip, limits, cause):
    with pytest.raises(DvcError, match=cause):
        caption_clips(Backend(**limits), [clip])
