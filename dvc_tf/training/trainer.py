"""The one train step, for every model and every strategy, under Keras's `fit`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness, recurrence
from dvc_tf.layers.structures import Losses
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.search import Greedy
from dvc_tf.training.batch import TrainingBatch, batch_signature
from dvc_tf.training.objectives import Objective

Tensors = Mapping[str, tf.Tensor]
_WEIGHT = "replica_weight"


def _share(batch: Tensors, replica: tf.Tensor, replicas: int) -> Tensors:
    """A replica's examples. One that would get none repeats an example, which then counts for nothing."""
    size = tf.shape(tf.nest.flatten(batch)[0], tf.int64)[0]
    rows = tf.range(tf.minimum(replica, size - 1), size, replicas)
    return {
        **{name: tf.gather(x, rows) for name, x in batch.items()},
        _WEIGHT: tf.cast(replica < size, tf.float32),
    }


def _example_of(spec: tf.TensorSpec) -> tf.Tensor:
    value = "" if spec.dtype == tf.string else tf.ones([], spec.dtype)
    return tf.fill([size or 1 for size in spec.shape], value)


def _sum_over_replicas(values: Any) -> Any:
    context = tf.distribute.get_replica_context()
    return values if context.num_replicas_in_sync == 1 else context.all_reduce("SUM", values)


@keras.saving.register_keras_serializable("dvc_tf")
class Trainer(keras.Model):
    """A Keras model whose `fit` minimises an `Objective`, with the same update on any number of replicas.

    Each loss term is divided by its count over all replicas, and gradients are summed before they are
    clipped. Keras's stock step does neither. Create it, and the optimizer, in the strategy's scope. Give
    `fit` a dataset of whole batches; under MultiWorkerMirroredStrategy, the same dataset on every worker.

    Args:
        objective: Holds the layers to train.
        seed: Of dropout and sampling, together with the step and the replica.
        precision: "bfloat16" runs the captioners' matrix products in that type.
    """

    def __init__(
        self, objective: Objective, seed: int = 0, precision: str = "float32", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if objective.compute_dtype != "float32":
            raise ValueError(
                'Trainer needs the float32 dtype policy; for mixed precision, give precision="bfloat16"'
            )
        self.objective, self.seed, self.precision = objective, seed, precision
        self.reset_metrics()

    def build(self, input_shape: Any = None) -> None:
        """Declare that the objective's weights exist, which spares `fit` a trial run."""

    def _create_weights(self, data: Tensors) -> None:
        with self.distribute_strategy.scope(), recurrence.plain():
            self.objective.terms(self.objective.batch(data), training=False)
        self.build((None, None, data["features"].shape[-1]))

    def build_from_config(self, config: dict[str, Any]) -> None:
        specs = batch_signature(config["input_shape"][-1], divided=True)
        self._create_weights({name: _example_of(spec) for name, spec in specs.items()})

    def get_config(self) -> dict[str, Any]:
        return {"objective": self.objective, "seed": self.seed, "precision": self.precision}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Trainer":
        return cls(**keras.saving.deserialize_keras_object(config))

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        super().compile(optimizer, **{"jit_compile": False, **kwargs})

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras's own does nothing for a model that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.objective.weights_to_train())

    def _terms(self, data: Tensors, training: bool) -> tuple[tf.Tensor, Losses]:
        """This replica's part of the loss, and every term's sum and count over all replicas."""
        with recurrence.precision(self.precision), recurrence.shared_panels():
            terms = self.objective.terms(self.objective.batch(data), training)
        weight = data.get(_WEIGHT, 1.0)
        own = weight * tf.convert_to_tensor(list(terms.values()))
        overall = _sum_over_replicas(tf.stop_gradient(own))
        means = tf.unstack(tf.math.divide_no_nan(own[:, 0], overall[:, 1]))
        loss = sum(
            mean for name, mean in zip(terms, means, strict=True) if name not in self.objective.statistics
        )
        loss += self.objective.penalty() / self.distribute_strategy.num_replicas_in_sync
        return loss, {name: (overall[i, 0], overall[i, 1]) for i, name in enumerate(terms)}

    def _clipped(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """The optimizer clips each replica's part. A share of the clipped sum passes that unchanged."""
        optimizer = self.optimizer
        value, norm, global_norm = optimizer.clipvalue, optimizer.clipnorm, optimizer.global_clipnorm
        if self.distribute_strategy.num_replicas_in_sync == 1 or not (value or norm or global_norm):
            return gradients
        gradients = _sum_over_replicas(gradients)
        if value:
            gradients = [tf.clip_by_value(gradient, -value, value) for gradient in gradients]
        if norm:
            gradients = [tf.clip_by_norm(gradient, norm) for gradient in gradients]
        scale = 1 / self.distribute_strategy.num_replicas_in_sync  # The optimizer sums them once more.
        if global_norm:
            scale *= global_norm / tf.maximum(tf.linalg.global_norm(gradients), global_norm)
        return [gradient * scale for gradient in gradients]

    def train_step(self, data: Tensors) -> Losses:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        seed = randomness.fold_in(
            randomness.fold_in((self.seed, 0), self.optimizer.iterations.value), replica
        )
        weights = self.objective.weights_to_train()
        with tf.GradientTape() as tape, randomness.seeded(seed):
            loss, terms = self._terms(data, training=True)
        gradients = tape.gradient(loss, weights)
        used = [(g, weight) for g, weight in zip(gradients, weights, strict=True) if g is not None]
        gradients = self._clipped([tf.convert_to_tensor(gradient) for gradient, _ in used])
        self.optimizer.apply(gradients, [weight for _, weight in used])
        return terms

    def test_step(self, data: Tensors) -> Losses:
        with randomness.seeded((self.seed, 0)), recurrence.plain():
            return self._terms(data, training=False)[1]

    def predict_step(self, data: Tensors) -> tf.Tensor:
        batch, captioner = self.objective.prepare(TrainingBatch.from_tensors(data)), self.objective.captioner
        with recurrence.plain():
            memory = captioner.encode(batch.video, batch.truth)
            return generate(captioner, memory, batch.truth.count, Greedy())[0].tokens

    def predict(
        self, x: tf.data.Dataset, batch_size: None = None, verbose: Any = 0, steps: int | None = None
    ) -> np.ndarray:
        """A greedy caption for each event of `steps` batches, as token ids [N, L] for `Vocabulary.decode`."""
        if steps is None and x.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise ValueError("the dataset has no end; give predict steps=len(batches)")
        write = tf.function(self.predict_step, [x.element_spec], autograph=False)
        return np.concatenate([write(batch) for batch in x.take(-1 if steps is None else steps)])

    def reset_metrics(self) -> None:
        # Not an attribute that Keras may track, copy or save.
        object.__setattr__(self, "_totals", defaultdict(lambda: [0.0, 0.0]))

    def get_metrics_result(self) -> dict[str, float]:
        """Each term's mean since the epoch began, and `loss`, their sum."""
        means = {name: total / max(count, 1e-9) for name, (total, count) in self._totals.items()}
        return {"loss": sum(x for name, x in means.items() if name not in self.objective.statistics), **means}

    def _function(self, step: Callable[[Tensors], Losses]) -> Callable[[Iterator[Any]], dict[str, float]]:
        strategy = self.distribute_strategy

        def on_batch(data: Any) -> Losses:
            terms = strategy.run(tf.autograph.experimental.do_not_convert(step), args=(data,))
            return strategy.experimental_local_results(terms)[0]

        traced: list[Callable[[Any], Losses]] = []

        def on_iterator(iterator: Any) -> dict[str, float]:
            if not traced:  # The dataset's loose shapes make one trace serve every batch.
                signature = [iterator.element_spec] if hasattr(iterator, "element_spec") else None
                traced.append(
                    on_batch if self.run_eagerly else tf.function(on_batch, signature, autograph=False)
                )
            for name, (total, count) in traced[0](next(iterator)).items():
                self._totals[name][0] += float(total)
                self._totals[name][1] += float(count)
            return self.get_metrics_result()

        return on_iterator

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:  # type: ignore[has-type]
            with self.distribute_strategy.scope():
                if not self.optimizer.built:
                    self.optimizer.build(self.objective.weights_to_train())
            self.train_function = self._function(self.train_step)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:  # type: ignore[has-type]
            self.test_function = self._function(self.test_step)

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Keras's trial run would use up a batch, and fails with several workers. `_distribute` builds."""

    def _distribute(self, dataset: Any) -> Any:
        if not isinstance(dataset, tf.data.Dataset):
            return dataset
        if not self.built:
            self._create_weights({name: x[:1] for name, x in next(iter(dataset)).items()})

        def shares(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replicas = context.num_replicas_in_sync
            if replicas == 1:
                return dataset
            local = replicas // context.num_input_pipelines
            own = tf.data.Dataset.range(
                context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local
            )
            return dataset.flat_map(lambda batch: own.map(lambda replica: _share(batch, replica, replicas)))

        return self.distribute_strategy.distribute_datasets_from_function(shares)

    def fit(self, x: Any = None, *args: Any, validation_data: Any = None, **kwargs: Any) -> Any:
        x, validation_data = self._distribute(x), self._distribute(validation_data)
        return super().fit(x, *args, validation_data=validation_data, **{"shuffle": False, **kwargs})

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(self._distribute(x), *args, **kwargs)
