import itertools
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.layers.normalisation import pool_rows, pooled_from
from dvc_tf.layers.structures import Video
from dvc_tf.records.reader import Records
from dvc_tf.records.vocabulary import END, UNKNOWN, Vocabulary
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.system import System
from dvc_tf.training.batches import Batches
from tests.training import tiny


def take(batches, count, start=0):
    return list(itertools.islice(batches.arrays(start), count))


@pytest.mark.parametrize("per_event", [False, True])
def test_a_pass_holds_every_event_once(records, per_event):
    data = Records(records)
    batches, seen = Batches(data, batch_size=4, per_event=per_event, bucket=2), Counter()
    for batch in take(batches, len(batches)):
        for i, count in enumerate(batch["num_events"]):
            features = batch["features"][i, : batch["num_rows"][i]].tobytes()
            for span, tokens, text in zip(
                *(batch[k][i, :count] for k in ("segments", "tokens", "sentences")), strict=True
            ):
                assert data.vocabulary.decode(tokens) == text.decode() and END in tokens
                seen[features, *span, text.decode()] += 1
    split = data.split("train")
    assert seen == Counter(
        (r.features.tobytes(), *a, s) for r in split for a, s in zip(r.segments, r.sentences, strict=True)
    )


def test_batches_follow_from_seed_and_step(records):
    def durations(seed, start):
        return [
            b["features"].sum()
            for b in take(Batches(Records(records), batch_size=2, seed=seed), 12 - start, start)
        ]

    assert durations(0, 0)[7:] == durations(0, 7)
    assert durations(0, 0) != durations(1, 0)
    assert durations(0, 0)[:5] != durations(0, 0)[5:10]


def test_tokens_are_those_of_the_models_vocabulary_and_cuts_are_counted(records):
    data, vocabulary = Records(records), Vocabulary.build(["zebra sleeps the a"])
    batches = Batches(data, vocabulary=vocabulary, batch_size=99, per_event=True, max_words=3)
    batch = take(batches, 1)[0]
    expected = [[*vocabulary.encode(text.decode())[:3], END] for text in batch["sentences"][:, 0]]
    np.testing.assert_array_equal(batch["tokens"][:, 0], expected)
    assert UNKNOWN in batch["tokens"]
    assert (
        batches.cut_captions
        == sum(len(ids) > 3 for record in data.split("train") for ids in record.tokens)
        > 0
    )


@pytest.mark.parametrize("stride", [1, 3])
def test_one_row_is_any_of_the_events_rows_as_the_system_pools_them(records, stride):
    data = Records(records)
    system = System(load_recipe("das", {"units": 4, "features.stride": stride}), data.vocabulary, tiny.WIDTH)
    split = data.split("train")
    options = {"batch_size": 99, "per_event": True, "one_row": True, "stride": stride, "shuffle": False}
    batches = take(Batches(data, **options), 200)
    events = [(record, span) for record in split for span in record.segments]
    for place, (record, (start, end)) in enumerate(events):
        rows = system.prepare_rows(record.features)
        drawn = {x["features"][place, : x["num_rows"][place]].tobytes() for x in batches}
        drawn = [system.prepare_rows(np.frombuffer(x, np.float32).reshape(-1, tiny.WIDTH)) for x in drawn]
        first, last = (int(len(rows) * seconds / record.duration) for seconds in (start, end))
        assert sorted(x.tolist() for x in drawn) == sorted([x] for x in rows[first : last + 1].tolist())


@given(st.integers(1, 300), st.integers(1, 9))
def test_each_pooled_row_is_the_mean_of_the_rows_named(num_rows, stride):
    numbers = np.arange(num_rows, dtype=np.float32)
    pooled = pool_rows(Video(tf.constant(numbers[None, :, None]), tf.constant([num_rows]), None), stride)
    means = [np.mean(pooled_from(row, num_rows, stride)) for row in range(int(pooled.num_rows[0]))]
    np.testing.assert_allclose(pooled.features[0, :, 0], means)


def test_a_video_is_checked_whole_before_one_row_of_it_is_used(tmp_path):
    split = Records(tiny.records(tmp_path, train=1)).split("train")
    [shard], features = tmp_path.glob("*.tfrecord"), split[0].features
    shard.write_bytes(shard.read_bytes().replace(features[0].tobytes(), features[1].tobytes()))
    with pytest.raises(DvcError, match=r"train0.*corrupt"):
        split.rows(0, len(features), range(4, 5))
