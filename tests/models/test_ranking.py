import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Captions, Events
from dvc_tf.runs.config import Ranking
from dvc_tf.runs.pipeline import joint_scores, worth_reporting


def events(segments, scores, count):
    return Events(tf.constant([segments], tf.float32), tf.constant([scores]), tf.constant([count]))


def test_joint_scores_add_the_captions_confidence():
    captions = Captions(
        tf.constant([[4, 5, 2], [4, 2, 0]]), tf.constant([[-0.1, -0.2, -0.3], [-0.1, -0.1, 0]])
    )
    found = events([[0, 1], [1, 2]], [0.9, 0.5], 2)
    np.testing.assert_allclose(
        joint_scores(found, captions, Ranking(caption_weight=5)), [[-0.1, 0]], atol=1e-6
    )
    assert joint_scores(found, captions, Ranking(caption_weight=5, min_words=2))[0, 1] < -1000


def test_a_repeat_on_the_same_span_goes_and_the_best_of_the_rest_stay():
    found = events([[0, 10], [0, 9], [0, 10], [20, 30], [20, 30]], [0.5, 0.9, 0.4, 0.6, 1.0], 4)
    sentences = tf.constant([["a", "a", "b", "a", "a"]])
    for settings, expected in [
        ({}, [0, 1, 1, 1, 0]),
        ({"keep": 2}, [0, 1, 0, 1, 0]),
        ({"merge_tiou": 1}, [1, 1, 1, 1, 0]),
    ]:
        np.testing.assert_array_equal(worth_reporting(found, sentences, Ranking(**settings)), [expected])
