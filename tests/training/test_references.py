"""Events that have several sentences."""

import dataclasses
import itertools
from collections import Counter

import numpy as np
import pytest

from dvc_tf.records.reader import Records
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.system import System
from dvc_tf.training import validation
from dvc_tf.training.batch import SEPARATOR
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.scst import SelfCritical
from tests.models import toys
from tests.records.in_memory import write_records
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
OTHERS = ("far runs a dog", "the tree sleeps")


@pytest.fixture(scope="module")
def several(records, tmp_path_factory):
    """The first event of each video has two more sentences."""
    data, folder = Records(records), tmp_path_factory.mktemp("several")
    tokens = tuple(np.int32(data.vocabulary.encode(sentence)) for sentence in OTHERS)

    def more(record):
        rest = [()] * (len(record.tokens) - 1)
        return dataclasses.replace(record, other_sentences=(OTHERS, *rest), other_tokens=(tokens, *rest))

    write_records(
        folder, {name: [*map(more, data.split(name))] for name in ("train", "val")}, data.vocabulary
    )
    return Records(folder)


@pytest.mark.parametrize("per_event", [False, True])
def test_passes_take_each_sentence_in_turn_and_resume_exactly(several, per_event):
    batches = Batches(several, batch_size=4, per_event=per_event)
    whole = list(itertools.islice(batches.arrays(), 3 * len(batches)))
    seen = Counter(
        several.vocabulary.decode(row) for batch in whole for own in batch["tokens"] for row in own if row[0]
    )
    events = [record.references(i) for record in several.split("train") for i in range(len(record.tokens))]
    assert seen == Counter(sentence for own in events for sentence in own * (3 // len(own)))
    for batch, again in zip(whole[4:], batches.arrays(4), strict=False):
        np.testing.assert_array_equal(batch["tokens"], again["tokens"])
    assert {text.decode() for batch in whole for text in batch["sentences"].ravel() if text} == {
        SEPARATOR.join(own) for own in events
    }


def test_a_reward_is_the_mean_over_the_references():
    def reward(hypotheses, references, videos):
        return np.equal(hypotheses, references) + 10 * videos

    vocabulary = Vocabulary.build(["a b"])
    objective = SelfCritical(toys.captioner("ta"), vocabulary, reward)
    references = [SEPARATOR.join("abaa").encode(), b"b"]
    tokens = np.array([vocabulary.encode(text) for text in "ab"])
    assert objective.reward_tokens(tokens, references, np.arange(2)).tolist() == [0.75, 11]


def test_validation_scores_against_all_references(several, monkeypatch):
    items, real, split = [], validation.coco_scores, several.split("val")
    monkeypatch.setattr(validation, "coco_scores", lambda given: items.extend(given) or real(given))
    system = System(load_recipe("ta", {**tiny.SMALL, "features.pca": None}), several.vocabulary, tiny.WIDTH)
    assert "CIDEr" in validation.Validation(system, several, Source(split, range(len(split))))("captioner")
    assert [tuple(item[1:]) for item in items] == [
        r.references(i) for r in split for i in range(len(r.tokens))
    ]
