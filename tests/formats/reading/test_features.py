import contextlib
import io
import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.formats.features.layouts import FEATURE_FORMATS
from dvc_tf.formats.features.source import FeatureReader, open_features, read_feature_file

ROWS = np.arange(24, dtype=np.float32).reshape(6, 4) / 4 - 1


def encoded(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def npy(array):
    return encoded(np.save, array)


def hdf5(arrays):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file.update(arrays)
    return stream.getvalue()


def table(header, delimiter=",", order=slice(None), index=False):
    rows = [[str(i)] * index + [str(value) for value in row[order]] for i, row in enumerate(ROWS)]
    return header + "".join(delimiter.join(row) + "\n" for row in rows)


LAYOUTS = {
    "npy": {"v_a.npy": npy(ROWS), "captions.csv": "video,start"},
    "no prefix, float16, Fortran order": {"a.npy": npy(np.asfortranarray(ROWS, np.float16))},
    "video extension, big-endian": {"a.mp4.npy": npy(ROWS.astype(">f8"))},
    "extra axes": {"a.npy": npy(ROWS[None, :, :, None, None])},
    "official C3D": {"c3d.hdf5": hdf5({"v_a/c3d_features": ROWS, "v_b/c3d_features": ROWS + 1})},
    "Bi-SST": {"c3d.h5": hdf5({"v_a/c3d_fc7_features": ROWS, "v_a/length": 6})},
    "TSP": {
        "train.h5": hdf5({"v_b": ROWS + 1, "v_c": ROWS + 1}),
        "val.h5": hdf5({"v_a": ROWS, "v_d": ROWS + 1}),
    },
    "one dataset a group": {"f.h5": hdf5({"v_a/i3d": ROWS, "v_b/i3d": ROWS + 1})},
    "TSN": {"training/a_resnet.npy": npy(ROWS[:, :3]), "training/a_bn.npy": npy(ROWS[:, 3:])},
    "I3D": {"v_a_rgb.npy": npy(ROWS[:, :2]), "v_a_flow.npy": npy(ROWS[:, 2:])},
    "one stream": {"v_a_rgb.npy": npy(ROWS), "v_b_rgb.npy": npy(ROWS + 1)},
    "MDVC": {"f.h5": hdf5({"v_a/i3d_features/rgb": ROWS[:, :2], "v_a/i3d_features/flow": ROWS[:, 2:]})},
    "a level deeper": {"f.h5": hdf5({"v_a/tsn/rgb": ROWS, "v_b/tsn/rgb": ROWS + 1})},
    "video_features": {"v_a_clip.npy": npy(ROWS), "v_a_fps.npy": npy(25), "v_a_timestamps_ms.npy": npy([0])},
    "video_features, one file": {"v_a_vggish.npy": npy(ROWS)},
    "video_features, I3D": {
        "a_rgb.npy": npy(ROWS[:, :2]),
        "a_flow.npy": npy(ROWS[:, 2:]),
        "a_fps.npy": npy(25),
    },
    "npz a video": {"a.npz": encoded(np.savez_compressed, features=ROWS, fps=np.array(2))},
    "npz of streams": {"a.npz": encoded(np.savez, flow=ROWS[:, 2:], rgb=ROWS[:, :2])},
    "npz of videos": {"all.npz": encoded(np.savez, a=ROWS, x=ROWS + 1, b=ROWS + 2)},
    "csv_mean_100": {"v_a.csv": table("f0,f1,f2,f3\n")},
    "csv, reordered": {"a.csv": table("f3,f2,f1,f0\n", order=slice(None, None, -1))},
    "csv, no header": {"a.csv": table("", ";").replace(".", ",")},
    "csv from pandas": {"a.csv": table(",0,1,2,3\n", index=True)},
    "csv from pandas, no index": {"a.csv": table("0,1,2,3\n")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_alike(write, tmp_path, layout):
    paths = [write(name, content) for name, content in LAYOUTS[layout].items()]
    for place in [tmp_path, paths[0]] if len(paths) == 1 else [tmp_path]:
        source = open_features(place)
        np.testing.assert_array_equal(source.read("v_a"), ROWS, strict=True)
        with contextlib.closing(FeatureReader()) as reader:
            assert reader.shape("v_a", source.locate(["v_a"])["v_a"]) == ROWS.shape


def test_one_file_brings_its_other_stream(write):
    write("a_flow.npy", npy(ROWS[:5, 2:]))
    rows = read_feature_file(write("a_rgb.npy", npy(ROWS[:, :2])))
    np.testing.assert_array_equal(rows, np.hstack([ROWS[:, :2], ROWS[[0, 0, 1, 2, 3, 4], 2:]]))


def test_a_name_that_ends_like_a_stream_is_a_name(write, tmp_path):
    write("traffic_flow.npy", npy(ROWS)), write("b.npy", npy(ROWS))
    assert open_features(tmp_path).ids() == ["b", "traffic_flow"]


def test_extracted_videos_keep_names_that_all_end_like_a_stream(write, tmp_path):
    for name in ("a_rgb", "b_rgb"):
        write(f"{name}.npy", npy(ROWS)), write(f"{name}.meta.json", '{"duration": 2.5}')
    assert open_features(tmp_path).ids() == ["a_rgb", "b_rgb"]


def test_a_kind_that_ends_every_name_may_be_kept_or_left_out(write, tmp_path):
    write("a_clip.npy", npy(ROWS)), write("b_clip.npy", npy(ROWS + 1))
    source = open_features(tmp_path)
    assert (source.ids(), source.read("b_clip")[0, 0]) == (["a", "b"], 0)


def test_folders_are_joined_only_when_asked(write, tmp_path):
    write("x/a.npy", npy(ROWS[:, :1])), write("y/v_a.npy", npy(ROWS[:2, 1:]))
    write("x/b.npy", npy(ROWS)), write("z/a.npy", npy(ROWS))
    with pytest.raises(DvcError, match="--join-features"):
        open_features([tmp_path / "x", tmp_path / "z"]).read("a")
    source = open_features([tmp_path / "x", tmp_path / "y"], join=True)
    np.testing.assert_array_equal(source.read("a"), np.hstack([ROWS[:, :1], ROWS[[0, 0, 0, 1, 1, 1], 1:]]))
    with pytest.raises(DvcError, match="y: video b: no features"):
        source.read("b")


@pytest.mark.parametrize(
    "suffix", [suffix for entry in FEATURE_FORMATS.values() for suffix in entry.suffixes]
)
@pytest.mark.parametrize("content", [b"", b"not features"])
def test_every_format_names_a_file_that_is_not_its_own(write, suffix, content):
    with pytest.raises(DvcError, match=f"a{suffix}"):
        read_feature_file(write(f"a{suffix}", content))


def test_extracts_duration_and_origin(write, tmp_path):
    write("a.npy", npy(ROWS)), write("b.npy", npy(ROWS))
    write("a.meta.json", '{"duration": 2.5}'), write("origin.json", json.dumps({"encoder": "e"}))
    source = open_features(tmp_path)
    assert (source.duration("a.mp4"), source.duration("b"), source.origin) == (2.5, None, {"encoder": "e"})


HUGE = npy(ROWS).replace(b"(6, 4), }" + b" " * 10, b"(999999, 999999), }")
BAD = {
    "video a: no features": {"a-b.npy": npy(ROWS)},
    "row 2 holds NaN": {"a.npy": npy(np.where(ROWS == 1, np.nan, ROWS))},
    "row 0 holds NaN or infinity": {"a.npy": npy(np.full((1, 2), 1e300))},
    "at least one row": {"a.npy": npy(ROWS[:0])},
    r"not \[24\]": {"a.npy": npy(ROWS.ravel())},
    "cut short": {"a.npy": npy(ROWS)[:-1]},
    "is empty": {"a.npy": b""},
    "beyond the limit": {"a.npy": HUGE},
    "pickled Python objects": {"a.npy": npy(np.array([{}]))},
    "torch.load.*weights_only": {"clipvitl14.pth": b"PK"},
    "pickle.load": {"a.pkl": b""},
    "a_flow, is missing": {f"{name}.npy": npy(ROWS) for name in ["a_rgb", "b_rgb", "b_flow"]},
    "6 rows, but .* has 2": {"a_rgb.npy": npy(ROWS), "a_flow.npy": npy(ROWS[:2])},
    "has features for it too": {"x/a.npy": npy(ROWS), "y/a.npy": npy(ROWS)},
    "damaged": {"a.npz": b"PK", "b.npy": npy(ROWS)},
    "a.h5: damaged": {"a.h5": hdf5({"a": ROWS})[:500]},
    "line 3: 1 values, not 2": {"a.csv": "1,2\n3,4\n5\n6,7\n"},
    "dvc-tf extract": {"a.mp4": b""},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_features_get_the_cause_and_never_zeros(write, tmp_path, message):
    for name, content in BAD[message].items():
        write(name, content)
    with pytest.raises(DvcError, match=message):
        open_features(tmp_path).read("a")


@pytest.mark.parametrize("message", [message for message in BAD if "NaN" not in message])
def test_headers_tell_every_fault_but_those_of_the_values(write, tmp_path, message):
    for name, content in BAD[message].items():
        write(name, content)
    with contextlib.closing(FeatureReader()) as reader, pytest.raises(DvcError, match=message):
        reader.shape("a", open_features(tmp_path).locate(["a"])["a"])


@settings(max_examples=300)
@given(st.sampled_from(["npy", "npz a video", "csv_mean_100"]), st.integers(0, 600), st.integers(0, 127))
def test_a_damaged_file_never_crashes_the_reader(tmp_path, layout, position, value):
    name, content = next(iter(LAYOUTS[layout].items()))
    data = bytearray(content if isinstance(content, bytes) else content.encode())
    data[position % len(data)] = value
    (tmp_path / name).write_bytes(data)
    try:
        assert np.isfinite(read_feature_file(tmp_path / name)).all()
    except DvcError as error:
        assert name in str(error)
