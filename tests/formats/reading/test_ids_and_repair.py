import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.repair import repair_events
from dvc_tf.media.container import VIDEO_EXTENSIONS
from dvc_tf.timeline import Event


@pytest.mark.parametrize(
    ("wanted", "available", "matches"),
    [
        (["a", "v_a"], ["v_a"], {"v_a": "v_a"}),
        (["a", "v_b", "c.MP4"], ["v_a", "b.mp4", "c"], {"a": "v_a", "v_b": "b.mp4", "c.MP4": "c"}),
        (["v_v_abc"], ["v_abc", "abc"], {"v_v_abc": "v_abc"}),
        (["videos\\a.mov", "cafe\u0301"], ["a", "café"], {"videos\\a.mov": "a", "cafe\u0301": "café"}),
        (["a"], ["a.mp4", "a.avi"], {}),
        (["day1/a"], ["day2/a"], {}),
        (["sample_vid", "Clip", "a_long_name_1"], ["sample-vid", "clip", "a_long_name_2"], {}),
    ],
)
def test_match_ids(wanted, available, matches):
    assert match_ids(wanted, available) == matches


def test_every_video_that_extract_reads_can_be_named_with_its_extension():
    assert [kind for kind in VIDEO_EXTENSIONS if not match_ids([f"clip{kind}"], ["clip"])] == []


@pytest.mark.parametrize(
    ("span", "repaired", "counts"),
    [
        ((1, 2), [(1, 2)], {}),
        ((0.01, 0.02), [(0.01, 0.02)], {}),
        ((8, 3), [(3, 8)], {"reversed": 1}),
        ((0, 0), [(0, 0.1)], {"empty": 1}),
        ((12.2, 12.2), [(12.1, 12.2)], {"empty": 1}),
        ((5, 12.26), [(5, 12.2)], {"overlong": 1}),
        ((-1, 2), [(0, 2)], {"negative": 1}),
        ((20, 30), [], {"outside": 1}),
    ],
)
def test_repairs(span, repaired, counts):
    events, found = repair_events([Event(*span)], 12.2)
    np.testing.assert_allclose([(event.start, event.end) for event in events], repaired)
    assert found == counts


@settings(max_examples=300)
@given(st.floats(-5, 1e7), st.floats(-5, 5), st.floats(1e-3, 1e7))
def test_repaired_events_lie_inside_and_have_length_in_float32(start, length, duration):
    events, counts = repair_events([Event(start, start + length)], duration)
    assert len(events) + counts["outside"] == 1
    assert all(e.start >= 0 and e.end <= duration and np.float32(e.start) < np.float32(e.end) for e in events)
