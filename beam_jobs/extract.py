"""The extraction job: one task for each video, which writes that video's features."""

from collections.abc import Iterator, Mapping

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.tasks import LOST, run_tasks
from dvc_tf.errors import DvcError
from dvc_tf.formats.features import folder
from dvc_tf.media import features
from dvc_tf.media.shots import ShotCounter
from dvc_tf.records.origin import Origin


class ExtractVideo(beam.DoFn):
    """Yields why a video failed, or None. An encoder that will not load, or a failed write, stops the job."""

    def __init__(self, origin: Origin, out: str) -> None:
        self._origin, self._out = origin, out

    def setup(self) -> None:
        features.load_encoder(self._origin)

    def process(self, numbered: tuple[int, tuple[str, str]]) -> Iterator[tuple[int, str | None]]:
        number, (video_id, source) = numbered
        yield number, self._extract(video_id, source)

    def _extract(self, video_id: str, source: str) -> str | None:
        counter = ShotCounter()
        try:
            if folder.is_finished(self._out, video_id, source):  # A runner may repeat a task.
                return None
            rows, duration = features.extract_features(source, self._origin, counter)
        except Exception as error:  # FFmpeg's bindings raise all kinds on odd files.
            Metrics.counter("extract", "failed").inc()
            return str(error) if isinstance(error, DvcError) else f"{source}: cannot read it: {error!r}"
        folder.write_video(self._out, video_id, source, rows, duration, counter.shots)
        Metrics.counter("extract", "videos").inc()
        Metrics.counter("extract", "rows").inc(len(rows))
        return None


def extract_videos(
    videos: Mapping[str, str], origin: Origin, out: str, options: PipelineOptions
) -> dict[str, str]:
    """Extract `videos` (id to path) into `out`. Returns the error message of each id that failed."""
    tasks, worker = list(videos.items()), ExtractVideo(origin, out)
    errors = run_tasks(
        "Extract", worker, tasks, [1] * len(tasks), out, options, lost=lambda n: f"{tasks[n][1]}: {LOST}"
    )
    return {video_id: error for video_id, error in zip(videos, errors, strict=True) if error is not None}
