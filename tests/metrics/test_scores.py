import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from dvc_tf.errors import DvcError
from dvc_tf.metrics import dense, ngrams, tokenizer
from dvc_tf.metrics.average_recall import average_recall
from dvc_tf.metrics.bootstrap import intervals, paired_comparison
from dvc_tf.metrics.corpora import Corpora, offsets_of
from dvc_tf.metrics.dense import dense_scores
from dvc_tf.metrics.detection import detection_scores, overlaps
from dvc_tf.metrics.diversity import diversity
from dvc_tf.metrics.java import JavaScorers
from dvc_tf.metrics.memo import Memo
from dvc_tf.metrics.meteor import words
from dvc_tf.metrics.reward import Reward
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.soda import soda
from dvc_tf.metrics.table import ScoreTable
from dvc_tf.timeline import Event

texts = st.lists(st.sampled_from(["a", "b", "c", "a\xa0b"]), max_size=8).map(" ".join)
events = st.lists(st.builds(Event, st.integers(0, 6), st.integers(0, 9), texts), max_size=4)
TRUE = [Event(0, 10, "A man opens the red door."), Event(10, 20, "Two dogs run through some snow.")]


@given(
    st.lists(
        st.lists(st.lists(texts, min_size=2, max_size=4), min_size=1, max_size=4), min_size=1, max_size=3
    )
)
def test_bleu_rouge_and_cider_equal_pycocoevalcap(corpora):
    items = [item for corpus in corpora for item in corpus]
    starts = offsets_of(map(len, items))
    pairs = np.array(
        [(starts[i], starts[i] + k) for i, item in enumerate(items) for k in range(1, len(item))]
    )
    flat = [text for item in items for text in item]
    joined = Corpora(flat, pairs, offsets_of(len(item) - 1 for item in items), offsets_of(map(len, corpora)))
    ours = Scorers().overlap_scores(joined)
    for name, expected in JavaScorers().overlap_scores(joined).items():
        np.testing.assert_allclose(ours[name], expected, atol=1e-12, err_msg=name)


def test_true_events_score_full_marks():
    scores = dense_scores({"v": TRUE}, [{"v": TRUE}])
    assert scores == pytest.approx(dict.fromkeys(scores, 1.0) | {"CIDEr": 10.0})


def test_missing_and_empty_videos_cost_all_scores_but_soda():
    scores = dense_scores(
        {"v": TRUE, "empty": [], "extra": TRUE}, [dict.fromkeys(["v", "empty", "gone", "x"], TRUE)]
    )
    assert scores == pytest.approx(dict.fromkeys(scores, 0.25) | {"CIDEr": 2.5, "SODA_c": 1.0})
    assert set(dense_scores({"v": []}, [{"v": TRUE}]).values()) == {0.0}


def test_the_2021_garbage_costs_less_and_cannot_be_guessed():
    stray = {"v": [*TRUE, Event(50, 60, "qzxjkvwqzxjkvw")]}
    plain = {"v": [*TRUE, Event(50, 60, "zzz")]}
    later = dense_scores(stray, [{"v": TRUE}], "2021")
    assert later == pytest.approx(dense_scores(plain, [{"v": TRUE}], "2021"))
    assert later["METEOR"] > dense_scores(stray, [{"v": TRUE}], "2018")["METEOR"]


def test_only_the_unicode_mode_scores_chinese():
    videos = {"v": [Event(0, 1, "一个人在跑步。"), Event(1, 2, "两只狗吃饭")]}
    assert dense_scores(videos, [videos])["METEOR"] == 0
    assert dense_scores(videos, [videos], unicode=True)["METEOR"] == pytest.approx(1)


@given(st.lists(st.tuples(events, events, events), min_size=1, max_size=4))
def test_scores_do_not_depend_on_chunking(videos):
    predictions, *references = ({str(i): v[k] for i, v in enumerate(videos)} | {"v": TRUE} for k in range(3))
    together = dense_scores(predictions, references)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dense, "_PAIRS_AT_ONCE", 1)
        assert dense_scores(predictions, references) == pytest.approx(together, abs=1e-12)
    assert detection_scores(predictions, references).items() <= together.items()


def test_an_overlap_of_exactly_one_half_misses_that_threshold():
    found = overlaps([Event(0, 5), Event(8, 2), Event(3, 3)], [Event(0, 10)], "a")
    assert found.predicted.tolist() == [0] and 0.5 - 1e-8 < found.tiou()[0] < 0.5
    assert detection_scores({"v": [Event(0, 5)]}, [{"v": TRUE}]) == pytest.approx(
        {"Recall": 0.125, "Precision": 0.25, "F1": 1 / 6}
    )


def test_soda_keeps_the_order_of_the_story():
    weights = np.array([[0.1, 0.0, 0.9], [0.8, 0.3, 0.0]])
    assert soda(*weights.nonzero(), weights[weights > 0], 2, 3) == pytest.approx(
        (0.9 / 3, 0.9 / 2, 0.9 / 2.5)
    )


def test_average_recall_ranks_by_score():
    # One event is met exactly at rank 3. The other is met at rank 20 with tIoU 0.72: 5 of the 10 thresholds.
    ranked = [Event(90, 91, score=-k) for k in range(100)]
    ranked[2], ranked[19] = Event(0, 10, score=-2), Event(10, 17.2, score=-19)
    area = 0.25 + 16 * 0.5 + 0.625 + 80 * 0.75
    assert average_recall({"v": ranked[::-1], "extra": ranked}, [{"v": TRUE}]) == pytest.approx(
        {"AR@1": 0, "AR@5": 0.5, "AR@10": 0.5, "AR@50": 0.75, "AR@100": 0.75, "AUC": area / 100}
    )


def test_average_recall_counts_proposals_on_average():
    # At 1 a video on average, the video that holds three quarters of the proposals gets one, the other none.
    proposals = {"many": [TRUE[0]] * 150, "few": [TRUE[0]] * 50}
    assert average_recall(proposals, [{"many": TRUE[:1], "few": TRUE[:1]}])["AR@1"] == 0.5
    assert set(average_recall({"many": []}, [{"many": TRUE}]).values()) == {0}


def test_diversity():
    videos = {
        "v": [Event(0, 1, "a b c d e"), Event(0, 1, "A b, c d e!"), Event(0, 1, "a b c d")],
        "w": TRUE[:1],
    }
    assert diversity(videos) == {
        "distinct_sentences": 3 / 4,
        "repeated_sentences": 1 / 4,
        "repeated_4grams": 3 / 8,
    }


def table_of(values):
    return ScoreTable(
        [str(i) for i in range(len(values))], dict.fromkeys(("Precision", "Recall"), values[:, None])
    )


def test_interval_agrees_with_the_standard_error():
    values = np.random.default_rng(0).random(400)
    margin = 1.96 * values.std() / 20
    found = intervals(table_of(values), 2100, seed=0)["Recall"]
    assert found == pytest.approx([values.mean() - margin, values.mean() + margin], abs=0.1 * margin)


def test_pairing_finds_a_gap_far_smaller_than_the_spread():
    values = np.random.default_rng(0).random(50)
    gap = paired_comparison(table_of(values + 0.001), table_of(values), 999, seed=0)["Recall"]
    assert gap["interval"] == pytest.approx([0.001, 0.001])
    assert gap["p_value"] == 0.002
    assert paired_comparison(table_of(values), table_of(values), 999, seed=0)["Recall"]["p_value"] == 1


@given(st.lists(st.tuples(texts, texts.filter(bool)), min_size=2, max_size=5))
def test_reward_equals_pycocoevalcap_sentence_by_sentence(pairs):
    hypotheses, references = (
        [text.replace("\xa0", " ") for text in side] for side in zip(*pairs, strict=True)
    )
    corpus = [{i: [text] for i, text in enumerate(side)} for side in (references, hypotheses)]
    expected = 2 * Cider().compute_score(*corpus)[1] + Bleu(4).compute_score(*corpus, verbose=0)[1][1]
    reward = Reward({"CIDEr": 2, "Bleu_2": 1}, iter(references))
    np.testing.assert_allclose(reward(hypotheses, references), expected, atol=1e-5)
    np.testing.assert_allclose(reward(hypotheses[:1], references[:1]), expected[:1], atol=1e-5)


@pytest.mark.parametrize("name", ["METEOR", "CIDEr", "Bleu_1"])
@pytest.mark.parametrize(
    "sentence", ["The tall man runs home.", "一个人在跑步", "Высокий человек бежит домой"]
)
def test_reward_ranks_sentences_of_any_script(name, sentence):
    reward = Reward({name: 1.0}, [sentence, "other words"])
    whole, part, nothing = scores = reward([sentence, sentence[:-4], ""], [sentence] * 3)
    assert whole > part > nothing == 0
    assert scores.dtype == np.float32
    assert reward([], []).shape == (0,)


@pytest.mark.parametrize("weights", [{"BLEU": 1}, {}, {"METEOR": 0}, {"METEOR": np.nan}, {"CIDEr": 1}])
def test_a_reward_that_cannot_work_is_refused(weights):
    with pytest.raises(DvcError, match="reward"):
        Reward(weights, [])


def test_caches_stay_bounded_on_ever_new_words(monkeypatch):
    monkeypatch.setattr(Memo, "LIMIT", 20)
    sentences = [f"the new{i} word" for i in range(100)]
    assert Reward({"METEOR": 1, "Bleu_1": 1})(sentences, sentences) == pytest.approx(2)
    assert max(map(len, [tokenizer._TOKENS, ngrams._WORD_KEYS, words._TOKENS, words._WORDS])) <= 20
