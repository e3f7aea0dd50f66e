"""DaS's division module: a sentence for each feature row."""

import tensorflow as tf

from dvc_tf.layers.linear import distinct
from dvc_tf.layers.recurrence import Nest
from dvc_tf.layers.structures import Captions, Events, Video
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.search import likeliest, word_by_word
from dvc_tf.records.vocabulary import END, PAD


def _greedy_words(captioner: Captioner, memory: Nest, state: Nest, _: tf.Tensor) -> tuple[Captions, Nest]:
    return word_by_word(captioner, memory, state, likeliest, rated=False)


def caption_rows(captioner: Captioner, rows: tf.Tensor) -> tf.Tensor:
    """[R, L]: a greedy sentence without its end token for each of `rows` [R, D], as a video of its own."""
    ones = tf.ones(tf.shape(rows)[:1], tf.int32)
    video = Video(rows[:, None], ones, tf.cast(ones, tf.float32))
    events = Events(tf.tile([[[0.0, 1.0]]], [tf.shape(rows)[0], 1, 1]), video.duration[:, None], ones)
    tokens = generate(captioner, captioner.encode(video, events), ones, _greedy_words)[0].tokens
    return tf.where(tokens == END, PAD, tokens)[..., :-1]


def caption_distinct_rows(captioner: Captioner, video: Video, events: Events, rows: tf.Tensor) -> tf.Tensor:
    """Sentences [N M, L] for the `rows` [N, M] of each event's video. A row that recurs is decoded once."""
    wanted = events.owner[:, None] * tf.shape(video.features)[1] + rows
    once, back = distinct(tf.reshape(wanted, [-1]))
    features = tf.gather(tf.reshape(video.features, [-1, video.features.shape[-1]]), once)
    return tf.gather(caption_rows(captioner, features), back)
