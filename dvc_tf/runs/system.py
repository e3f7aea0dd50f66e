"""A whole system: feature normalisation, proposer, selector, captioners and memory."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.errors import DvcError
from dvc_tf.layers import randomness, recurrence
from dvc_tf.layers.normalisation import FeatureNormalisation, pool_rows
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import score
from dvc_tf.models.decoding.memory import ORDERS, EventMemory
from dvc_tf.models.proposals.base import Proposer, Selector
from dvc_tf.records.vocabulary import END, Vocabulary
from dvc_tf.runs import catalog
from dvc_tf.runs.config import PARTS, Recipe
from dvc_tf.runs.weights import named_variables


def whole_video(video: Video) -> Events:
    segments = tf.stack([tf.zeros_like(video.duration), video.duration], 1)[:, None]
    return Events(segments, tf.ones_like(segments[..., 0]), tf.ones_like(video.num_rows))


class System:
    """The parts that a recipe names, with fresh weights drawn from its seed."""

    def __init__(self, recipe: Recipe, vocabulary: Vocabulary, feature_width: int) -> None:
        keras.utils.set_random_seed(recipe.seed)
        self.recipe, self.vocabulary, self.feature_width = recipe, vocabulary, feature_width
        self.prepared_width = recipe.features.pca or feature_width
        text = len(vocabulary), recipe.text.max_words
        self.proposer: Proposer | None = catalog.create(recipe, "proposer")
        self.selector: Selector = catalog.create(recipe, "selector")
        self.segment_captioner: Captioner | None = catalog.create(recipe, "segment_captioner", *text)
        self.captioner: Captioner = catalog.create(recipe, "captioner", *text)
        if self.captioner.needs_division and self.segment_captioner is None:
            raise DvcError(f"the captioner {recipe.captioner.name} needs a segment_captioner")
        try:
            self.features = FeatureNormalisation(
                feature_width, recipe.features.standardise, recipe.features.pca
            )
            # Layers can be shared only between parts that see the same rows.
            peer = self.proposer if recipe.features.proposer_stride == 1 else None
            self.captioner.connect(peer, self.segment_captioner)
        except ValueError as error:
            raise DvcError(f"the recipe does not fit together: {error}") from error
        self._create_weights()
        self.memory = self._create_memory()
        roles = ("features", *PARTS, "memory")
        self.variables = named_variables({role: getattr(self, role) for role in roles})

    def _create_memory(self) -> EventMemory | None:
        """A tiny set gets no more room than its captions' words could fill."""
        sizes, words = self.recipe.memory, max(sum(self.vocabulary.counts), 1)
        if sizes is None:
            return None
        room = min(sizes.events, words), min(sizes.sentences, words), min(sizes.ngrams, ORDERS * words)
        return EventMemory(self.prepared_width, self.recipe.text.max_words, *room)

    def _create_weights(self) -> None:
        """Run every part once on a tiny video."""
        video = self.prepare(
            Video(tf.zeros([1, 2, self.feature_width]), tf.constant([2]), tf.constant([2.0]))
        )
        events, tokens = whole_video(video), tf.constant([[END]])
        video = video._replace(row_tokens=tf.zeros([1, video.features.shape[1], 1], tf.int32))
        with randomness.seeded((0, 0)), recurrence.plain():
            if self.proposer:
                self.proposer.loss_terms(self.coarse(video), events, training=False)
            self.selector.loss_terms(self.coarse(video), events, events, training=False)
            for captioner in (self.segment_captioner, self.captioner):
                if captioner is not None:
                    memory, _ = captioner.encode_with_losses(video, events, tokens, training=False)
                    score(captioner, memory, events.count, tokens)

    def prepare(self, video: Video) -> Video:
        """Features as the captioners see them."""
        video = pool_rows(video, self.recipe.features.stride)
        return video._replace(features=self.features(video.features))

    def prepare_rows(self, features: np.ndarray) -> np.ndarray:
        """`prepare` for one video's features [T, D]."""
        return self._prepare_rows(features).numpy()

    @functools.cached_property
    def _prepare_rows(self) -> Callable[[np.ndarray], tf.Tensor]:
        def prepare(features: tf.Tensor) -> tf.Tensor:
            return self.prepare(Video(features[None], tf.shape(features)[:1], tf.ones([1]))).features[0]

        return tf.function(prepare, [tf.TensorSpec([None, self.feature_width])], autograph=False)

    def coarse(self, prepared: Video) -> Video:
        """Features as the proposer and the selector see them."""
        return pool_rows(prepared._replace(row_tokens=None), self.recipe.features.proposer_stride)

    def propose(self, prepared: Video, stored: Events | None = None) -> Events:
        """The proposer's candidates; without a proposer, the stored ones or else the whole video."""
        if self.proposer is None:
            return whole_video(prepared) if stored is None else stored
        return tf.nest.map_structure(tf.stop_gradient, self.proposer.propose(self.coarse(prepared)))

    def select(self, prepared: Video, candidates: Events) -> Events:
        """The events to caption, in time order."""
        return temporal.sort_by_time(self.selector.select(self.coarse(prepared), candidates))
