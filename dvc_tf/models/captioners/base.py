"""What the captioners share: the embedding, the output layer and access to an event's rows."""

import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness, shapes
from dvc_tf.layers.linear import Linear, WordEmbedding, take
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.decoding.captioner import Captioner


class WordDecoder(Captioner):
    """A captioner that embeds words and ends in softmax(U_o h), equation 13 of DaS."""

    row_wise = compiles = True

    def __init__(self, vocabulary_size: int, max_words: int, units: int, dropout: float) -> None:
        super().__init__(vocabulary_size, max_words)
        self.units, self.dropout = units, dropout
        self.embedding = WordEmbedding(vocabulary_size, units)
        self.to_words = Linear(vocabulary_size, spread=0.1)

    def adapt(self, counts: np.ndarray) -> None:
        """Start from the words' frequencies. Otherwise the first updates saturate the LSTM to learn them."""
        self.to_words.bias.assign(np.log((counts + 1) / (counts + 1).mean()))

    def drop(self, values: tf.Tensor, training: bool, *counts: tf.Tensor) -> tf.Tensor:
        return randomness.dropout(values, self.dropout, training, *counts)

    def unnormalised_readout(self, output: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.to_words(self.drop(output, training))

    def readout(self, output: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.nn.log_softmax(self.unnormalised_readout(output, training))


def gather_rows(values: tf.Tensor, events: Events, rows: tf.Tensor) -> tf.Tensor:
    """[N, ..., C]: for each event, the `rows` [N, ...] of its own video's `values` [B, T, C]."""
    first = tf.reshape(events.owner * tf.shape(values)[1], [-1] + [1] * (rows.shape.rank - 1))
    size = tf.shape(values)
    flat = tf.ensure_shape(tf.reshape(values, [size[0] * size[1], size[2]]), [None, values.shape[-1]])
    return take(flat, first + rows)


def sample_features(video: Video, events: Events, count: int) -> tf.Tensor:
    """[N, count, D]: the rows at the centres of `count` equal parts of each event."""
    return gather_rows(
        video.features, events, events.pack(temporal.sample_rows(events.segments, video, count))
    )


def event_rows(video: Video, events: Events, limit: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Each event's rows [N, R] and which are real: at most `limit`, evenly spread."""
    first, last = tf.unstack(events.pack(temporal.rows_at(events.segments, video))[..., None], axis=1)
    size = tf.maximum(last - first + 1, 1)
    taken = tf.minimum(size, limit)
    place = tf.range(shapes.longest(taken, tf.minimum(tf.shape(video.features)[1], limit)))
    return first + tf.minimum((2 * place + 1) * size // (2 * taken), size - 1), place < taken
