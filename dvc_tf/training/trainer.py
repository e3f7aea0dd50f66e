"""The one train step, for every model and every strategy, under Keras's `fit`."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness, recurrence, shapes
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


def _length(dataset: Any) -> int:
    """Its batches, or 0 if it has no known end. A distributed dataset's `cardinality` is a property."""
    size = (
        dataset.cardinality() if isinstance(dataset, tf.data.Dataset) else getattr(dataset, "cardinality", 0)
    )
    return max(int(size), 0)


def _input_options(strategy: tf.distribute.Strategy) -> tf.distribute.InputOptions | None:
    """A lone CPU needs no buffer of its own, whose autotuning could hold `fit` up for a minute as it ends."""
    is_lone = isinstance(strategy, tf.distribute.MirroredStrategy) and strategy.num_replicas_in_sync == 1
    if not is_lone or tf.config.get_visible_devices("GPU"):
        return None
    mode = tf.distribute.InputReplicationMode.PER_REPLICA
    return tf.distribute.InputOptions(experimental_fetch_to_device=False, experimental_replication_mode=mode)


def _sum_over_replicas(values: Any) -> Any:
    context = tf.distribute.get_replica_context()
    return values if context.num_replicas_in_sync == 1 else context.all_reduce("SUM", values)


def _summed(step: Callable[[Any], Losses], iterator: Iterator[Any], steps: tf.Tensor) -> Losses:
    """The terms of that many steps, which follow each other in the graph with nothing read between them."""
    names: list[str] = []

    def once(done: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        terms = step(next(iterator))
        names[:] = terms
        return done + 1, sums + tf.convert_to_tensor(list(terms.values()))

    invariants = tf.TensorShape([]), tf.TensorShape([None, 2])
    _, sums = tf.while_loop(
        lambda done, _: done < steps, once, (0, tf.zeros([1, 2])), invariants, parallel_iterations=1
    )
    return {name: (sums[i, 0], sums[i, 1]) for i, name in enumerate(names)}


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
        self.compiles, self._lengths = False, {"train": 0, "test": 0}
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

    def compile(self, optimizer: Any = "adam", jit_compile: bool | str = False, **kwargs: Any) -> None:
        """With `jit_compile=True`, XLA compiles the loss and its gradients, once for each shape of batch."""
        self.compiles = jit_compile is True
        super().compile(optimizer, jit_compile=False, **kwargs)  # Keras refuses it for several replicas.

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras's own does nothing for a model that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.objective.weights_to_train())

    def _terms(self, batch: Any, weight: tf.Tensor | float, training: bool) -> Losses:
        """This replica's part of every term."""
        with recurrence.precision(self.precision), recurrence.shared_panels():
            terms = self.objective.terms(batch, training)
        return {name: (weight * total, weight * count) for name, (total, count) in terms.items()}

    def _gradients(
        self, terms_of: Callable[[], Losses], overall: Callable[[tf.Tensor], tf.Tensor]
    ) -> tuple[list[tf.Tensor | None], Losses]:
        """This replica's part of the gradients and terms. `overall` turns its counts into those of all."""
        with tf.GradientTape() as tape:
            terms = terms_of()
            own = tf.convert_to_tensor(list(terms.values()))
            means = tf.unstack(tf.math.divide_no_nan(own[:, 0], overall(tf.stop_gradient(own[:, 1]))))
            loss = sum(
                x for name, x in zip(terms, means, strict=True) if name not in self.objective.statistics
            )
            loss += self.objective.penalty() / self.distribute_strategy.num_replicas_in_sync
        gradients = tape.gradient(loss, self.objective.weights_to_train())
        return [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in gradients], terms

    def _compiled_gradients(self, terms_of: Callable[[], Losses]) -> tuple[list[tf.Tensor | None], Losses]:
        """Replicas cannot meet inside a program, so an earlier one, which XLA prunes, finds the counts."""
        if self.distribute_strategy.num_replicas_in_sync == 1:
            return shapes.compiled(lambda: self._gradients(terms_of, lambda own: own))
        with recurrence.plain():
            counts = shapes.compiled(lambda: tf.stack([count for _, count in terms_of().values()]))
        counts = _sum_over_replicas(counts)
        return shapes.compiled(lambda: self._gradients(terms_of, lambda _: counts))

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
        batch = self.objective.batch(data)

        def terms_of() -> Losses:
            with randomness.seeded(seed):
                return self._terms(batch, data.get(_WEIGHT, 1.0), training=True)

        if self.compiles and not self.run_eagerly:
            with randomness.seeded(seed), recurrence.precision(self.precision):
                batch = self.objective.ahead(batch)
            gradients, terms = self._compiled_gradients(terms_of)
        else:
            gradients, terms = self._gradients(terms_of, _sum_over_replicas)
        weights = self.objective.weights_to_train()
        used = [(g, weight) for g, weight in zip(gradients, weights, strict=True) if g is not None]
        self.optimizer.apply(self._clipped([g for g, _ in used]), [weight for _, weight in used])
        return _sum_over_replicas(terms)

    def test_step(self, data: Tensors) -> Losses:
        with randomness.seeded((self.seed, 0)), recurrence.plain():
            terms = self._terms(self.objective.batch(data), data.get(_WEIGHT, 1.0), training=False)
        return _sum_over_replicas(terms)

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
        self.steps_taken = 0

    def get_metrics_result(self) -> dict[str, float]:
        """Each term's mean since the epoch began, and `loss`, their sum."""
        means = {name: total / max(count, 1e-9) for name, (total, count) in self._totals.items()}
        return {"loss": sum(x for name, x in means.items() if name not in self.objective.statistics), **means}

    def _function(
        self, step: Callable[[Tensors], Losses], kind: str
    ) -> Callable[[Iterator[Any]], dict[str, float]]:
        """What Keras calls. It takes `steps_per_execution` steps, but none past the epoch's end."""
        strategy = self.distribute_strategy

        def on_batch(data: Any) -> Losses:
            terms = strategy.run(tf.autograph.experimental.do_not_convert(step), args=(data,))
            return strategy.experimental_local_results(terms)[0]

        traced: list[Callable[..., Losses]] = []

        def on_iterator(iterator: Any) -> dict[str, float]:
            steps = max(min(self.steps_per_execution, self._lengths[kind] - self.steps_taken), 1)
            if self.steps_per_execution > 1:
                traced[:] = traced or [tf.function(functools.partial(_summed, on_batch), autograph=False)]
                terms = traced[0](iterator, tf.constant(steps))
            else:
                if not traced:  # The dataset's loose shapes make one trace serve every batch.
                    signature = [iterator.element_spec] if hasattr(iterator, "element_spec") else None
                    traced.append(
                        on_batch if self.run_eagerly else tf.function(on_batch, signature, autograph=False)
                    )
                terms = traced[0](next(iterator))
            self.steps_taken += steps
            for name, (total, count) in terms.items():
                self._totals[name][0] += float(total)
                self._totals[name][1] += float(count)
            return self.get_metrics_result()

        return on_iterator

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:  # type: ignore[has-type]
            with self.distribute_strategy.scope():
                if not self.optimizer.built:
                    self.optimizer.build(self.objective.weights_to_train())
            self.train_function = self._function(self.train_step, "train")

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:  # type: ignore[has-type]
            self.test_function = self._function(self.test_step, "test")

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
            parts = dataset.flat_map(lambda batch: own.map(lambda replica: _share(batch, replica, replicas)))
            # Replicas that are not sure of an endless dataset ask each other at every step whether it ended.
            return parts.repeat() if dataset.cardinality() == tf.data.INFINITE_CARDINALITY else parts

        return self.distribute_strategy.distribute_datasets_from_function(
            shares, _input_options(self.distribute_strategy)
        )

    def fit(self, x: Any = None, *args: Any, validation_data: Any = None, **kwargs: Any) -> Any:
        x, validation_data = self._distribute(x), self._distribute(validation_data)
        self._lengths["train"] = kwargs.get("steps_per_epoch") or _length(x)
        return super().fit(x, *args, validation_data=validation_data, **{"shuffle": False, **kwargs})

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        x = self._distribute(x)
        self._lengths["test"] = kwargs.get("steps") or _length(x)
        return super().evaluate(x, *args, **kwargs)
