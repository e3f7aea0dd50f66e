"""DaS's division module: a sentence for each feature row."""

import tensorflow as tf

from dvc_tf.layers.linear import distinct
from dvc_tf.layers.structures import Captions, Events, Video
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.search import Greedy
from dvc_tf.records.vocabulary import END, PAD


def caption_rows(captioner: Captioner, rows: tf.Tensor) -> Captions:
    """A greedy caption for each of `rows` [R, D], each taken as a video of its own."""
    ones = tf.ones(tf.shape(rows)[:1], tf.int32)
    video = Video(rows[:, None], ones, tf.cast(ones, tf.float32))
    events = Events(tf.tile([[[0.0, 1.0]]], [tf.shape(rows)[0], 1, 1]), video.duration[:, None], ones)
    return generate(captioner, captioner.encode(video, events), ones, Greedy())[0]


def caption_distinct_rows(captioner: Captioner, video: Video, events: Events, rows: tf.Tensor) -> Captions:
    """Captions [N M, L] for the `rows` [N, M] of each event's video. A row that recurs is decoded once."""
    wanted = events.owner[:, None] * tf.shape(video.features)[1] + rows
    once, back = distinct(tf.reshape(wanted, [-1]))
    features = tf.gather(tf.reshape(video.features, [-1, video.features.shape[-1]]), once)
    return Captions(*(tf.stop_gradient(tf.gather(part, back)) for part in caption_rows(captioner, features)))


def words_only(tokens: tf.Tensor) -> tf.Tensor:
    """[..., L - 1]: generated captions without their end token."""
    return tf.where(tokens == END, PAD, tokens)[..., :-1]
