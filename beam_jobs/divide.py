"""The division job: caption every feature row of a split once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.metrics import Metrics

from beam_jobs.options import pipeline_options
from beam_jobs.tasks import run_tasks
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import division
from dvc_tf.records import folder as folders
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.shards import VIDEOS_PER_SHARD, write_shard

RowCaptioner = Callable[[list[np.ndarray]], Sequence[np.ndarray]]
Loader = Callable[[], RowCaptioner]
ROWS_PER_CALL = 2048


@dataclass(eq=False)
class CaptionRows(beam.DoFn):
    """Captions a range of a split's videos into one shard."""

    records: str
    fingerprint: str
    split: str
    out: str
    loaders: Sequence[Loader]
    stride: int

    def setup(self) -> None:
        records = Records(self.records)
        if records.manifest.fingerprint != self.fingerprint:
            raise DvcError(f"{self.records}: the records were replaced while they were being divided")
        self._videos = records.split(self.split)
        self._captioners = [load() for load in self.loaders]

    def _batches(self, start: int, stop: int) -> Iterator[tuple[RowCaptioner, list[VideoRecord]]]:
        for fold, caption in enumerate(self._captioners):
            own = [position for position in range(start, stop) if position % len(self._captioners) == fold]
            batch, rows = [], 0
            for position in own:
                batch.append(self._videos[position])
                rows += len(batch[-1].features)
                if rows >= ROWS_PER_CALL or position == own[-1]:
                    yield caption, batch
                    batch, rows = [], 0

    def _captioned(self, start: int, stop: int) -> Iterator[tuple[str, bytes, bytes]]:
        for caption, batch in self._batches(start, stop):
            for record, tokens in zip(batch, caption([r.features for r in batch]), strict=True):
                tokens, rows = np.asarray(tokens), math.ceil(len(record.features) / self.stride)
                if tokens.ndim != 2 or len(tokens) != rows:
                    raise ValueError(
                        f"video {record.video_id}: tokens of shape {tokens.shape} for {rows} rows"
                    )
                Metrics.counter("divide", "videos").inc()
                Metrics.counter("divide", "rows").inc(rows)
                yield record.video_id, b"", division.encode(record.video_id, tokens)

    def process(self, numbered: tuple[int, tuple[int, int]]) -> Iterator[tuple[int, Any]]:
        number, (start, stop) = numbered
        yield number, write_shard(self.out, f"tokens-{number:05d}", self._captioned(start, stop))


def divide(
    records_folder: storage.PathLike,
    split: str,
    out_folder: storage.PathLike,
    load_captioner: Loader | Sequence[Loader],
    beam_args: Sequence[str] = (),
    stride: int = 1,
) -> None:
    """Write the folder that `records.division.Division` reads.

    Each worker calls the picklable `load_captioner` once. It returns a function from a list of
    float32 [T, D] arrays to a list of int32 [ceil(T / stride), L] arrays. Given K of them, one for each fold,
    number i mod K captions video i.
    """
    options = pipeline_options(beam_args)
    records = Records(records_folder)
    count, fingerprint = len(records.split(split)), records.manifest.fingerprint
    ranges = [(start, min(start + VIDEOS_PER_SHARD, count)) for start in range(0, count, VIDEOS_PER_SHARD)]
    with folders.writing(out_folder, division.KIND) as out:
        loaders = [load_captioner] if callable(load_captioner) else load_captioner
        worker = CaptionRows(storage.absolute(records_folder), fingerprint, split, out, loaders, stride)
        shards = run_tasks("Divide", worker, ranges, [stop - start for start, stop in ranges], out, options)
        division.finish(out, shards, fingerprint, split)
