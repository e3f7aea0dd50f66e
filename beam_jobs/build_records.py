"""The record job: features, annotations, proposals and the vocabulary become TFRecord shards."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pydantic
from apache_beam.metrics import Metrics
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.tasks import run_tasks
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.layouts import Location
from dvc_tf.formats.features.source import FeatureReader
from dvc_tf.formats.repair import repair_events
from dvc_tf.formats.splits import TrueEvent
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.shards import VIDEOS_PER_SHARD
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.records.writer import write_videos


@dataclass(frozen=True)
class VideoTask:
    video_id: str
    location: Location
    duration: float | None
    events: tuple[TrueEvent, ...]
    proposals: list[tuple[float, float, float]]  # Start, end, score


_VIDEOS = pydantic.TypeAdapter(list[VideoTask])


class ShardTask(NamedTuple):
    split: str
    number: int
    size: int
    videos_file: str  # Not the videos themselves: runners limit a pipeline's size, and compress it slowly.


class WriteShard(beam.DoFn):
    """Writes one shard. Its result lists the bad videos, so that the caller can name them all at once."""

    def __init__(self, folder: str, vocabulary: Vocabulary, width: int, row_rate: float | None) -> None:
        self._folder, self._vocabulary, self._width, self._row_rate = folder, vocabulary, width, row_rate

    def start_bundle(self) -> None:
        self._reader = FeatureReader()  # Outlives a shard, since opening a large archive is slow.

    def finish_bundle(self) -> None:
        self._reader.close()

    def _duration(self, video: VideoTask, num_rows: int) -> float:
        duration = video.duration
        if duration is None:
            duration = video.location.duration()
        if duration is None and self._row_rate:
            duration = num_rows / self._row_rate
        if duration is None:
            raise DvcError(
                f"video {video.video_id}: neither its annotations nor its features give a duration; "
                "state the feature rows a second with --row-rate"
            )
        if duration < 1e-3:
            raise DvcError(f"video {video.video_id}: its duration is {duration} s")
        return duration

    def _tokens(self, sentences: Iterable[str]) -> tuple[np.ndarray, ...]:
        return tuple(np.array(self._vocabulary.encode(sentence), np.int32) for sentence in sentences)

    def _record(self, video: VideoTask, repairs: Counter[str], marks: Counter[str]) -> VideoRecord:
        features = self._reader.read(video.video_id, video.location)
        if features.shape[1] != self._width:
            raise DvcError(
                f"{video.location.parts[0]}: video {video.video_id}: its features have width "
                f"{features.shape[1]}, but the other videos have {self._width}"
            )
        duration = self._duration(video, len(features))
        events, counts = repair_events(video.events, duration)
        tokens = self._tokens(event.sentence for event in events)
        proposals = np.array(video.proposals).reshape(-1, 3)
        spans = np.sort(proposals[:, :2]).clip(0, duration).astype(np.float32)
        usable = spans[:, 1] > spans[:, 0]
        marks.update(f"by_{event.labelled_by}" for event in events if event.labelled_by)
        marks.update("checked" for event in events if event.checked)
        repairs.update(counts)
        repairs["wordless"] += sum(not len(ids) for ids in tokens)
        repairs["empty_proposals"] += len(usable) - int(np.count_nonzero(usable))
        return VideoRecord(
            video_id=video.video_id,
            duration=duration,
            features=features,
            segments=np.array([(event.start, event.end) for event in events], np.float32).reshape(-1, 2),
            sentences=tuple(event.sentence for event in events),
            tokens=tokens,
            other_sentences=tuple(event.others for event in events),
            other_tokens=tuple(self._tokens(event.others) for event in events),
            proposals=spans[usable],
            proposal_scores=proposals[usable, 2].astype(np.float32),
        )

    def process(self, numbered: tuple[int, ShardTask]) -> Iterator[tuple[int, dict[str, Any]]]:
        position, task = numbered
        repairs: Counter[str] = Counter()
        marks: Counter[str] = Counter()
        skipped: dict[str, str] = {}

        def records() -> Iterator[VideoRecord]:
            for video in _VIDEOS.validate_python(storage.read_json(task.videos_file)):
                try:
                    yield self._record(video, repairs, marks)
                except DvcError as error:
                    skipped[video.video_id] = str(error)

        shard = write_videos(self._folder, task.split, task.number, records())
        shard["counts"].update(marks)
        for name, count in {**shard["counts"], **repairs, "skipped": len(skipped)}.items():
            Metrics.counter(f"preprocess.{task.split}", name).inc(count)
        yield position, {**shard, "repairs": +repairs, "skipped": skipped}


def build_shards(
    folder: str, splits: Mapping[str, Sequence[VideoTask]], worker: WriteShard, options: PipelineOptions
) -> dict[str, list[dict[str, Any]]]:
    """Run the job, and return each split's results in order. Shards are cut here, so alike on any runner."""
    tasks: list[ShardTask] = []
    with storage.temporary(storage.join(folder, "tasks")) as staging:
        for split, videos in splits.items():
            for number, start in enumerate(range(0, len(videos), VIDEOS_PER_SHARD)):
                shard = videos[start : start + VIDEOS_PER_SHARD]
                file = storage.join(staging, f"{len(tasks)}.json")
                storage.write_bytes(file, json.dumps(shard, default=vars).encode())
                tasks.append(ShardTask(split, number, len(shard), file))
        results = run_tasks("Write records", worker, tasks, [task.size for task in tasks], folder, options)
    return {
        split: [result for task, result in zip(tasks, results, strict=True) if task.split == split]
        for split in splits
    }
