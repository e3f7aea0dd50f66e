"""Shuffled training batches, each a function of the seed and the step alone."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.errors import DvcError
from dvc_tf.layers.normalisation import pooled_from
from dvc_tf.models.padding import pad_stack
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records, Split
from dvc_tf.records.schema import VideoLabels, VideoRecord
from dvc_tf.records.vocabulary import END, UNKNOWN, Vocabulary
from dvc_tf.training.batch import SEPARATOR, batch_signature
from dvc_tf.training.prepared import PreparedFeatures


class Source(NamedTuple):
    """Some videos of a split, with the division job's sentences and prepared features, if there are any."""

    split: Split
    positions: Sequence[int]
    division: Division | None = None
    prepared: PreparedFeatures | None = None


def model_ids(records: Records, vocabulary: Vocabulary) -> np.ndarray:
    """The id in `vocabulary` of each of the records' words."""
    ids = {word: i for i, word in enumerate(vocabulary.words)}
    return np.array([ids.get(word, UNKNOWN) for word in records.vocabulary.words], np.int32)


def read_ahead(dataset: tf.data.Dataset, batches: int) -> tf.data.Dataset:
    """With tf.data's autotuning off: an iterator that ends can wait up to a minute for that thread."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(batches).with_options(options)


class Batches:
    """Reads records at random, so the shuffle is complete and only an index stays in memory.

    An event with several sentences gives the next of them in each pass, starting from a random one.

    Args:
        records: What `preprocess` wrote.
        split: A split's name, or chosen videos.
        vocabulary: The model's; by default the records' own. Other words become the unknown token.
        batch_size: Examples in a batch, over all replicas.
        per_event: An example is a video with one of its events, or else with all.
        one_row: With `per_event`, the video is cut to what makes one pooled row of the event, drawn anew in
            each pass. Prepared videos are small, and stay whole.
        stride: The rows that the system pools into one.
        max_words: Longer captions are cut to this; `cut_captions` counts them.
        bucket: This many batches are sorted by cost together, so that each needs little padding.
        repeats: How often an epoch a video is seen.
        seed: Of the order.
        shuffle: False keeps the split's order.
    """

    def __init__(
        self,
        records: Records,
        split: str | Sequence[Source] = "train",
        *,
        vocabulary: Vocabulary | None = None,
        batch_size: int = 32,
        per_event: bool = False,
        one_row: bool = False,
        stride: int = 1,
        max_words: int = 25,
        bucket: int = 8,
        repeats: Callable[[VideoLabels], int] = lambda labels: 1,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        if isinstance(split, str):
            whole = records.split(split)
            split = [Source(whole, range(len(whole)))]
        self.sources = list(split)
        self.width = split[0].prepared.width if split[0].prepared else records.manifest.feature_width
        self.batch_size, self.max_words, self.bucket, self.seed = batch_size, max_words, bucket, seed
        self.shuffle, self.stride = shuffle, stride
        self.one_row = one_row and per_event and not split[0].prepared
        self.per_event, self._model_ids = per_event, model_ids(records, vocabulary or records.vocabulary)
        self.cut_captions = 0
        self.failure: DvcError | None = None
        """Why reading stopped. tf.data cannot pass an exception on as it is."""
        self._examples = np.fromiter(self._index(per_event, repeats), (np.int32, 4))
        if not len(self._examples):
            raise DvcError(
                f"{records.folder}: split {self.sources[0].split.name} has no captions to train on"
            )

    def _index(self, per_event: bool, repeats: Callable[[VideoLabels], int]) -> Iterator[tuple[int, ...]]:
        """(source, position, event or -1 for all, cost) of each example."""
        for number, source in enumerate(self.sources):
            for position in source.positions:
                labels = source.split.labels(position)
                self.cut_captions += sum(
                    len(tokens) > self.max_words
                    for event in range(len(labels.tokens))
                    for tokens in labels.reference_tokens(event)
                )
                if per_event:
                    examples = list(enumerate(_division_words(labels, source.division)))
                else:
                    examples = [(-1, len(labels.tokens))] if labels.tokens else []
                yield from [(number, position, *example) for example in examples] * repeats(labels)

    def __len__(self) -> int:
        """The number of batches in one pass."""
        return math.ceil(len(self._examples) / self.batch_size)

    def _plan(self, epoch: int) -> list[np.ndarray]:
        if not self.shuffle:
            return np.split(self._examples, range(self.batch_size, len(self._examples), self.batch_size))
        random = np.random.default_rng([self.seed, epoch])
        examples = random.permutation(self._examples)
        pool = np.arange(len(examples)) // (self.bucket * self.batch_size)
        examples = examples[np.lexsort((examples[:, 3], pool))]
        return [
            examples[i * self.batch_size : (i + 1) * self.batch_size] for i in random.permutation(len(self))
        ]

    def _words(self, record: VideoRecord | VideoLabels, event: int, epoch: int) -> np.ndarray:
        choices = record.reference_tokens(event)
        first = zlib.crc32(f"{self.seed} {record.video_id} {event}".encode()) if self.shuffle else 0
        return self._model_ids[choices[(first + epoch) % len(choices)][: self.max_words]]

    def _drawn_row(
        self, source: Source, position: int, labels: VideoLabels, event: int, epoch: int
    ) -> np.ndarray:
        place = Random(f"{self.seed} {epoch} {labels.video_id} {event}").random()
        start, end = labels.segments[event].tolist()
        seconds = start + place * (end - start)
        rows = math.ceil(labels.num_rows / self.stride)
        row = min(max(int(rows * seconds / labels.duration), 0), rows - 1)
        return source.split.rows(position, labels.num_rows, pooled_from(row, labels.num_rows, self.stride))

    def _example(self, number: int, position: int, event: int, epoch: int) -> dict[str, np.ndarray]:
        source = self.sources[number]
        record: VideoRecord | VideoLabels
        if self.one_row:
            record = source.split.labels(position)
            features = self._drawn_row(source, position, record, event, epoch)
        elif source.prepared:
            record, features = source.split.labels(position), source.prepared[position]
        else:
            record = source.split[position]
            features = record.features
        chosen = [event] if event >= 0 else np.lexsort(record.segments.T[::-1]).tolist()
        words = [self._words(record, i, epoch) for i in chosen]
        texts = [SEPARATOR.join(s.replace(SEPARATOR, " ") for s in record.references(i)) for i in chosen]
        example = {
            "features": features,
            "num_rows": np.array(len(features), np.int32),
            "duration": np.array(record.duration, np.float32),
            "segments": record.segments[chosen],
            "num_events": np.array(len(chosen), np.int32),
            "tokens": pad_stack([np.append(ids, np.int32(END)) for ids in words]),
            "sentences": np.array([text.encode() for text in texts], object),
            "proposals": record.proposals,
            "proposal_scores": record.proposal_scores,
            "num_proposals": np.array(len(record.proposals), np.int32),
        }
        if source.division is not None:
            example["row_tokens"] = source.division[record.video_id]
        return example

    def _stacked(
        self, plan: np.ndarray, epoch: int, least: Mapping[str, Sequence[int]]
    ) -> dict[str, np.ndarray]:
        examples = [self._example(number, at, event, epoch) for number, at, event, *_ in plan.tolist()]
        return {
            name: pad_stack(
                [x[name] for x in examples], b"" if name == "sentences" else 0, least.get(name, ())
            )
            for name in examples[0]
        }

    def _batch(self, plan: np.ndarray, epoch: int) -> dict[str, np.ndarray]:
        return self._stacked(plan, epoch, {})

    @property
    def signature(self) -> dict[str, tf.TensorSpec]:
        return batch_signature(self.width, self.sources[0].division is not None)

    def arrays(self, start: int = 0) -> Iterator[dict[str, np.ndarray]]:
        """Batches without end, from step `start`."""
        first, skip = divmod(start, len(self))
        plans = ((epoch, plan) for epoch in itertools.count(first) for plan in self._plan(epoch))
        try:
            for epoch, plan in itertools.islice(plans, skip, None):
                yield self._batch(plan, epoch)
        except DvcError as error:
            self.failure = error
            raise

    def dataset(self, start: int = 0) -> tf.data.Dataset:
        """`arrays` as a dataset that reads ahead. Give `fit` a `steps_per_epoch` of `len(self)`."""
        batches = tf.data.Dataset.from_generator(lambda: self.arrays(start), output_signature=self.signature)
        return read_ahead(batches.repeat(), 2)


def _division_words(labels: VideoLabels, division: Division | None) -> list[int]:
    """About how many words the summarizer reads for each event, in hundredths of a word a sentence."""
    if division is None:
        return [0] * len(labels.segments)
    words = np.count_nonzero(division[labels.video_id], 1)
    spans = np.clip(labels.segments / labels.duration * len(words), 0, len(words) - 1).astype(int)
    return [int(100 * words[first : last + 1].mean()) for first, last in spans]
