import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.records import schema
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.tokens import JOIN_FIXES
from dvc_tf.records.vocabulary import Vocabulary
from tests.records.in_memory import write_records
from tests.records.test_text import INTACT

VOCABULARY = Vocabulary.build(INTACT)


def record(video_id, rows=3, sentences=tuple(INTACT[:2]), proposals=1):
    random = np.random.default_rng(rows)
    return VideoRecord(
        video_id=video_id,
        duration=70.28999999999999,
        features=random.standard_normal((rows, 5), np.float32),
        segments=random.random((len(sentences), 2), np.float32),
        sentences=tuple(sentences),
        tokens=tuple(np.array(VOCABULARY.encode(sentence), np.int32) for sentence in sentences),
        proposals=random.random((proposals, 2), np.float32),
        proposal_scores=random.random(proposals, np.float32),
    )


@pytest.fixture
def folder(tmp_path):
    write_records(tmp_path, {"train": [record(f"v{i}", i + 1) for i in range(4)]}, VOCABULARY)
    return tmp_path


@given(st.text(), st.integers(1, 5), st.lists(st.sampled_from(["", *INTACT]), max_size=3), st.integers(0, 3))
def test_a_record_decodes_to_itself(video_id, rows, sentences, proposals):
    original = record(video_id, rows, sentences, proposals)
    head, tail = schema.encode(original)
    np.testing.assert_equal(vars(schema.decode(head + tail)), vars(original))
    labels = {**vars(original), "num_rows": len(vars(original)["features"])}
    del labels["features"]
    np.testing.assert_equal(vars(schema.decode_labels(head)), labels)


@given(st.lists(st.lists(st.sampled_from(["", *INTACT]), min_size=1, max_size=3), max_size=3))
def test_every_reference_of_an_event_comes_back(events):
    others = tuple(tuple(sentences[1:]) for sentences in events)
    original = replace(
        record("v", sentences=[sentences[0] for sentences in events]),
        other_sentences=others,
        other_tokens=tuple(tuple(np.array(VOCABULARY.encode(s), np.int32) for s in own) for own in others),
    )
    head, tail = schema.encode(original)
    for decoded in (schema.decode(head + tail), schema.decode_labels(head)):
        for event, sentences in enumerate(events):
            assert list(decoded.references(event)) == sentences
            assert [ids.tolist() for ids in decoded.reference_tokens(event)] == [
                *map(VOCABULARY.encode, sentences)
            ]


def test_a_manifest_without_the_later_counts_opens(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    for key in ("other_sentences", "by_model", "by_person", "checked"):
        del manifest["splits"]["train"][key]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    split = Records(folder).split("train")
    assert (split.info.other_sentences, split[0].references(1)) == (0, (INTACT[1],))


def test_tensorflow_reads_the_shards(folder):
    import tensorflow as tf

    types = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}
    spec = {name: tf.io.RaggedFeature(types[kind]) for name, kind in schema.FIELDS.items()}
    split = Records(folder).split("train")
    dataset = tf.data.TFRecordDataset([str(folder / name) for name in split.info.shards])
    for data, ours in zip(dataset, split, strict=True):
        assert set(tf.train.Example.FromString(data.numpy()).features.feature) == {
            name for name in schema.FIELDS if not name.startswith("other_")
        }
        parsed = tf.io.parse_single_example(data, spec)
        rows = tf.reshape(tf.io.decode_raw(parsed["features"][0], tf.float32), [parsed["num_rows"][0], -1])
        np.testing.assert_array_equal(rows, ours.features)
        np.testing.assert_array_equal(parsed["segments"], ours.segments.ravel())
        np.testing.assert_array_equal(parsed["tokens"], np.concatenate(ours.tokens))
        assert tf.io.decode_raw(parsed["duration"][0], tf.float64)[0] == ours.duration


def test_a_graph_writes_the_same_text_as_the_vocabulary():
    import tensorflow as tf

    ids = [VOCABULARY.encode(sentence) for sentence in INTACT]
    ids += np.random.default_rng(0).integers(3, len(VOCABULARY), (200, 8)).tolist()
    text = tf.strings.reduce_join(tf.gather(VOCABULARY.pieces, tf.ragged.constant(ids).to_tensor()), axis=1)
    for pattern, replacement in JOIN_FIXES:
        text = tf.strings.regex_replace(text, pattern, replacement)
    assert [line.decode() for line in text.numpy()] == [VOCABULARY.decode(row) for row in ids]


def test_random_access_from_threads(folder):
    split = Records(folder).split("train")
    order = np.random.default_rng(0).integers(0, 4, 200)
    with ThreadPoolExecutor(8) as pool:
        assert [len(video.features) for video in pool.map(split.__getitem__, order)] == list(order + 1)


@pytest.mark.parametrize("cause", ["corrupt", "cut short"])
def test_a_damaged_shard_is_named_and_spares_other_videos(folder, cause):
    split = Records(folder).split("train")
    shard = folder / split.info.shards[0]
    data = shard.read_bytes()
    shard.write_bytes(data[:-9] + (bytes([data[-9] ^ 1]) + data[-8:] if cause == "corrupt" else b""))
    with pytest.raises(DvcError, match=f"{shard.name}: video v3: the shard is {cause}"):
        split[3]
    assert (split[2].video_id, split.labels(3).num_rows) == ("v2", 4)


def test_a_damaged_index_is_refused(folder):
    index = folder / Records(folder).manifest.splits["train"].index_file
    index.write_text(index.read_text().replace("v1", "v9"))
    with pytest.raises(DvcError, match="corrupt"):
        Records(folder).split("train")


def test_unknown_splits_newer_formats_and_unfinished_folders_are_refused(folder):
    with pytest.raises(DvcError, match="no split is named 'val'; it has train"):
        Records(folder).split("val")
    path = folder / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 2}))
    with pytest.raises(DvcError, match="newer dvc-tf"):
        Records(folder)
    path.unlink()
    with pytest.raises(DvcError, match="no finished records"):
        Records(folder)


def test_new_records_replace_ours_and_spare_the_users_files(folder):
    (folder / "train-00000.tfrecord").write_text("mine")
    old = Records(folder).manifest
    new = write_records(folder, {"train": [record("other")]}, VOCABULARY)
    assert Records(folder).manifest == new
    assert new.fingerprint != old.fingerprint
    assert {path.name for path in folder.glob("*.tfrecord")} == {
        "train-00000.tfrecord",
        *new.splits["train"].shards,
    }


def test_someone_elses_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(DvcError, match="write to another folder"):
        write_records(tmp_path, {"train": [record("a")]}, VOCABULARY)
    assert (tmp_path / "manifest.json").read_text() == "{}"
