"""Time arithmetic against plain loops. Times are whole or half seconds, so that ties are common and exact."""

import math

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.layers.structures import Video
from dvc_tf.models import temporal
from tests.models.proposals.batches import events_of, listed, overlap

times = st.integers(0, 40).map(lambda halves: halves / 2)
spans = st.tuples(times, times).map(sorted)
scored = st.lists(st.tuples(spans, st.integers(0, 5)), min_size=1, max_size=7)
batches = st.lists(scored, min_size=1, max_size=3)
fills = st.sampled_from([0.0, 7.0, -1e30, 1e30])
rows = st.integers(1, 12)
durations = st.sampled_from([0.5, 4.0, 7.0, 20.0])


def events(videos, fill):
    return events_of([[s for s, _ in v] for v in videos], [[p for _, p in v] for v in videos], fill, extra=1)


def as_lists(result):
    return [[([start, end], score) for start, end, score in video.tolist()] for video in listed(result)]


def video_of(count, duration):
    """Row t holds the value t. Two rows of padding follow."""
    values = np.r_[np.arange(count), 1e30, 1e30].astype(np.float32)
    return Video(tf.constant(values[None, :, None]), tf.constant([count]), tf.constant([duration]))


def row(seconds, count, duration):
    return min(max(math.floor(count * seconds / duration), 0), count - 1)


@given(rows, durations, st.lists(times | st.sampled_from([-3.0, -1e30, 1e12, 3e38]), min_size=1, max_size=5))
def test_a_time_falls_in_its_row_or_the_nearest(count, duration, seconds):
    found = temporal.rows_at(tf.constant([seconds]), video_of(count, duration))
    assert found.numpy().tolist() == [[row(second, count, duration) for second in seconds]]


@given(rows, durations, times, times)
def test_a_segment_has_its_rows_and_never_none(count, duration, start, end):
    video, segments = video_of(count, duration), tf.constant([[[start, end]]])
    first = row(start, count, duration)
    wanted = list(range(first, max(first, row(end, count, duration)) + 1))
    assert np.flatnonzero(temporal.row_mask(segments, video)).tolist() == wanted
    np.testing.assert_allclose(temporal.mean_rows(video.features, segments, video), np.mean(wanted), 1e-6)


@given(rows, durations, spans, st.sampled_from([1, 2, 8]))
def test_samples_lie_at_the_centres_of_equal_parts(count, duration, span, parts):
    centres = [span[0] + (part + 0.5) / parts * (span[1] - span[0]) for part in range(parts)]
    found = temporal.sample_rows(tf.constant([[span]]), video_of(count, duration), parts)
    assert found[0, 0].numpy().tolist() == [row(centre, count, duration) for centre in centres]


@given(durations, spans)
def test_the_position_vector_marks_the_covered_cells(duration, span):
    first, last = (min(math.floor(99 * second / duration), 99) for second in span)
    found = temporal.position_vector(tf.constant([[span]]), tf.constant([duration]))
    assert np.flatnonzero(found).tolist() == list(range(first, last + 1))


@given(st.floats(0.125, 1e5, width=32))
def test_a_whole_video_covers_every_cell(duration):
    assert np.all(temporal.position_vector(tf.constant([[[0.0, duration]]]), tf.constant([duration])))


@given(st.lists(spans, min_size=1, max_size=4), st.lists(spans, min_size=1, max_size=4))
def test_tiou_equals_its_definition(first, second):
    wanted = [[overlap(one, other) for other in second] for one in first]
    np.testing.assert_allclose(temporal.tiou(tf.constant(first), tf.constant(second)), wanted, 1e-6)


@given(st.floats(1e3, 1e5, width=32), st.floats(0.125, 2, width=32))
def test_a_short_late_segment_overlaps_itself_wholly(start, length):
    segment = tf.constant([[start, start + length]])
    assert float(temporal.tiou(segment, segment)[0, 0]) == 1


@given(batches, fills)
def test_keep_filters_in_order(videos, fill):
    given_events = events(videos, fill)
    kept = temporal.keep(given_events, given_events.scores > 2)
    assert as_lists(kept) == [[event for event in video if event[1] > 2] for video in videos]


@given(batches, fills)
def test_sorting_is_stable_and_leaves_padding_last(videos, fill):
    wanted = [sorted(video, key=lambda event: event[0]) for video in videos]
    assert as_lists(temporal.sort_by_time(events(videos, fill))) == wanted


@given(batches, fills, st.sampled_from([0.0, 0.5, 1.0]), st.integers(1, 8))
def test_nms_equals_a_greedy_loop(videos, fill, threshold, limit):
    wanted = []
    for video in videos:
        kept = []
        for span, score in sorted(video, key=lambda event: -event[1]):
            if all(overlap(span, other) <= threshold for other, _ in kept):
                kept.append((span, score))
        wanted.append(kept[:limit])
    assert as_lists(temporal.nms(events(videos, fill), threshold, limit)) == wanted
