"""The jobs that run a pretrained or trained model: one task for each video, and one model for each worker."""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.tasks import LOST, Take, run_tasks

Load = Callable[[], Any]
Work = Callable[[Any, Any], Any]

# Beam's own Shared would keep the last model in memory after its job.
_models: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_loading = threading.Lock()


def _shared(job: str, load: Load) -> Any:
    with _loading:
        return _models.get(job) or _models.setdefault(job, load())


class WithModel(beam.DoFn):
    """All the threads of a worker share what `load` returns."""

    def __init__(self, load: Load, work: Work) -> None:
        self._load, self._work, self._job = load, work, uuid.uuid4().hex

    def setup(self) -> None:
        self._model = _shared(self._job, self._load)

    def process(self, numbered: tuple[int, Any]) -> Iterator[tuple[int, Any]]:
        yield numbered[0], self._work(self._model, numbered[1])


def run_with_model(
    name: str, load: Load, work: Work, tasks: Sequence[Any], folder: str, options: PipelineOptions, take: Take
) -> None:
    """`work` takes what `load` returns and a task, and gives JSON values. Both functions are picklable.

    Text stands for a failure. `take` gets each task's number and result as soon as it is known.
    """
    run_tasks(name, WithModel(load, work), tasks, [1] * len(tasks), folder, options, take, lambda _: LOST)
