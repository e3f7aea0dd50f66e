"""Visual and textual feature fusion, and the encoder built on it: equations 6, 7 and 11 of DaS."""

from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers.attention import AdditiveAttention, Attendable
from dvc_tf.layers.cells import LSTMCell, LSTMState
from dvc_tf.layers.linear import Composite, Shape
from dvc_tf.layers.recurrence import scan

Visual = Attendable | tuple[()]


class _Fusion(Composite):
    """A two-layer ReLU MLP over [f_att(V, h); e(w); ...].

    The first layer is a sum of one projection for each part, so that the words' and the features' can be
    computed ahead of the loop: projecting a weighted sum of rows equals weighting the projected rows.
    """

    def __init__(self, units: int, visual: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.visual = visual
        if visual:
            self.attention = AdditiveAttention(units, dtype=self.dtype_policy)
            self.from_features = self.linear(units, use_bias=False)
        self.from_word = self.linear(units)
        self.second = self.linear(units)

    def build(self, features_shape: Shape, word_shape: Shape, hidden_shape: Shape) -> None:
        if self.visual:
            self.from_features.build(features_shape)
            self.attention.build(features_shape, hidden_shape)
        self.from_word.build(word_shape)
        self.second.build((None, self.second.units))

    def prepare(self, features: tf.Tensor) -> Visual:
        if not self.visual:
            return ()
        return self.attention.prepare(self.from_features(features), keys=self.attention.key(features))

    def first(self, visual: Visual, projected: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        if visual:
            projected = tf.add_n([projected, self.attention.attend(visual, hidden)[0]])
        return tf.nn.relu(projected)

    def fuse(self, visual: Visual, projected: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        return self.second(self.first(visual, projected, hidden))


@keras.saving.register_keras_serializable("dvc_tf")
class VTFE(_Fusion):
    """MLP_E(f_att(V, h_{t-1}), e(w_t)), equation 6 of DaS.

    Call it with `features` [N, M, D], the embedded `word` [N, C] and `hidden` [N, H]; it returns [N, units].

    Args:
        units: The width of the MLP and of the attention.
        visual: False leaves the features out ("w/o VF-E").

    Example:
        >>> VTFE(8)(tf.ones([2, 5, 3]), tf.ones([2, 6]), tf.ones([2, 4])).shape
        TensorShape([2, 8])
    """

    def call(self, features: tf.Tensor, word: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        return self.fuse(self.prepare(features), self.from_word(word), hidden)


@keras.saving.register_keras_serializable("dvc_tf")
class VTFD(_Fusion):
    """MLP_D(f_att(V, h_{t-1}), e(w_t), F_t), equation 11 of DaS.

    Call it with `features` [N, M, D], the embedded `word` [N, C], `hidden` [N, H] and `summary` [N, F]; it
    returns [N, units].

    Args:
        units: The width of the MLP and of the attention.
        visual: False leaves the features out ("w/o VF-D").
        textual: False leaves the summary out, as the TA baseline does.

    Example:
        >>> VTFD(8)(tf.ones([2, 5, 3]), tf.ones([2, 6]), tf.ones([2, 4]), tf.ones([2, 7])).shape
        TensorShape([2, 8])
    """

    def __init__(self, units: int, visual: bool = True, textual: bool = True, **kwargs: Any) -> None:
        super().__init__(units, visual, **kwargs)
        self.textual = textual
        if textual:
            self.from_summary = self.linear(units, use_bias=False)

    def build(
        self, features_shape: Shape, word_shape: Shape, hidden_shape: Shape, summary_shape: Shape = ()
    ) -> None:
        if self.textual and not summary_shape:
            raise ValueError("VTFD needs a summary, unless it is made with textual=False")
        super().build(features_shape, word_shape, hidden_shape)
        if self.textual:
            self.from_summary.build(summary_shape)

    def step(
        self, visual: Visual, projected_word: tf.Tensor, hidden: tf.Tensor, summary: tf.Tensor | None = None
    ) -> tf.Tensor:
        if self.textual:
            projected_word += self.from_summary(summary)
        return self.fuse(visual, projected_word, hidden)

    def call(
        self, features: tf.Tensor, word: tf.Tensor, hidden: tf.Tensor, summary: tf.Tensor | None = None
    ) -> tf.Tensor:
        return self.step(self.prepare(features), self.from_word(word), hidden, summary)


@keras.saving.register_keras_serializable("dvc_tf")
class FusionEncoder(Composite):
    """h_t = LSTMCell(VTF-E_t, h_{t-1}), the encoder-fusion sub-net: equation 7 of DaS.

    Call it with `features` [N, M, D] and the embedded `words` [N, S, C] of all sentences, joined without gaps
    and padded at the end only. It returns the states [N, S, units]; those of the padding mean nothing.

    Args:
        units: The width of every part.
        visual: False leaves the features out ("w/o VF-E").

    Example:
        >>> FusionEncoder(8)(tf.ones([2, 5, 3]), tf.ones([2, 12, 6])).shape
        TensorShape([2, 12, 8])
    """

    def __init__(self, units: int, visual: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fusion = VTFE(units, visual, dtype=self.dtype_policy)
        self.lstm = LSTMCell(units, dtype=self.dtype_policy)

    def build(self, features_shape: Shape, words_shape: Shape) -> None:
        self.fusion.build(features_shape, words_shape, (None, self.lstm.units))
        self.lstm.build((None, self.lstm.units))

    def call(self, features: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        return self.read(features, self.fusion.from_word(words))

    def read(self, features: tf.Tensor, projected: tf.Tensor, lengths: tf.Tensor | None = None) -> tf.Tensor:
        """The same, from words that have passed `fusion.from_word`. Their `lengths` [N] save work."""
        visual, lstm_step = self.fusion.prepare(features), self.lstm.step_after(self.fusion.second)

        def step(word: tf.Tensor, state: LSTMState) -> tuple[tf.Tensor, LSTMState]:
            state = lstm_step(self.fusion.first(visual, word, state.hidden), state)
            return state.hidden, state

        return scan(step, projected, self.lstm.zero_state(tf.shape(projected)[0]), needed=lengths)[0]
