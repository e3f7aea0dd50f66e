import numpy as np
import pytest

from dvc_tf.errors import DvcError
from dvc_tf.hub.detr import Detector
from dvc_tf.media import decode
from tests.pretrained import tiny_detr


@pytest.mark.parametrize("size", [(1, 1), (240, 320), (2, 4000), (4000, 2)])
def test_boxes_lie_in_a_picture_of_any_shape(tmp_path, size):
    found = Detector(str(tiny_detr.write(tmp_path / "detr", "dog")))(np.zeros((*size, 3), np.uint8))
    assert [one.kind for one in found] == ["dog"] * tiny_detr.GUESSES
    assert all(0 <= one.box[i] < one.box[i + 2] <= 1 for one in found for i in (0, 1))


def test_nothing_is_no_kind(tmp_path):
    assert Detector(str(tiny_detr.write(tmp_path / "detr")))(np.zeros((9, 9, 3), np.uint8)) == []


def test_another_model_is_named(tmp_path):
    folder = tiny_detr.write(tmp_path / "detr")
    (folder / "config.json").write_text("{}")
    with pytest.raises(DvcError, match="do not make a DETR"):
        Detector(str(folder))


@pytest.mark.slow
def test_the_real_model_finds_three_bottles_side_by_side(real_data):
    [(_, frame)] = decode.frames_at(real_data / "videos/bottle-detection.mp4", [39])
    bottles = [one.box for one in Detector()(frame) if one.kind == "bottle" and one.score > 0.9]
    assert sorted((box[0] + box[2]) / 2 for box in bottles) == pytest.approx([0.14, 0.5, 0.84], abs=0.03)
