"""The captioning job: one task for each input. The captions come back as the task's result."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.tasks import LOST, Take, run_tasks

Loader = Callable[[], Callable[[Any], Any]]


class CaptionInput(beam.DoFn):
    def __init__(self, load: Loader) -> None:
        self._load = load

    def setup(self) -> None:
        self._caption = self._load()

    def process(self, numbered: tuple[int, Any]) -> Iterator[tuple[int, Any]]:
        yield numbered[0], self._caption(numbered[1])


def caption_all(
    load: Loader, inputs: Sequence[Any], folder: str, options: PipelineOptions, take: Take
) -> None:
    """Each worker calls the picklable `load` once, for a function from an input to JSON values.

    Text stands for a failure. `take` gets each input's number and result as soon as it is known.
    """
    run_tasks("Caption", CaptionInput(load), inputs, [1] * len(inputs), folder, options, take, lambda _: LOST)
