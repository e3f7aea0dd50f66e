"""The captioning job: one task for each video, and one model for all the threads of a worker."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.utils.shared import Shared

from beam_jobs.tasks import LOST, Take, run_tasks

Load = Callable[[], Any]
Work = Callable[[Any, Any], Any]


class WithModel(beam.DoFn):
    def __init__(self, load: Load, work: Work) -> None:
        self._load, self._work, self._shared = load, work, Shared()

    def setup(self) -> None:
        self._model = self._shared.acquire(self._load)

    def process(self, numbered: tuple[int, Any]) -> Iterator[tuple[int, Any]]:
        yield numbered[0], self._work(self._model, numbered[1])


def run_with_model(
    name: str, load: Load, work: Work, tasks: Sequence[Any], folder: str, options: PipelineOptions, take: Take
) -> None:
    """`work` takes what `load` returns and a task, and gives JSON values. Both functions are picklable.

    Text stands for a failure. `take` gets each task's number and result as soon as it is known.
    """
    run_tasks(name, WithModel(load, work), tasks, [1] * len(tasks), folder, options, take, lambda _: LOST)
