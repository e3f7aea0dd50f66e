import itertools
from collections import Counter

import numpy as np
import pytest

from dvc_tf.records.reader import Records
from dvc_tf.records.vocabulary import END, UNKNOWN, Vocabulary
from dvc_tf.training.batches import Batches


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
