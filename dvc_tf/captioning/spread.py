"""`caption` on a Beam runner. Workers read and describe the inputs, and this process writes the outputs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.caption import run_with_model
from dvc_tf import storage
from dvc_tf.captioning import stamps
from dvc_tf.captioning.batch import Keep, cause_of
from dvc_tf.captioning.inputs import Input
from dvc_tf.captioning.interface import VideoCaptioner
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.timeline import Timeline

_OUTCOME: pydantic.TypeAdapter = pydantic.TypeAdapter(tuple[str, Timeline])


def _work(speech: bool, settings: object, captioner: VideoCaptioner, item: Input) -> Any:
    try:
        outcome = stamps.of_input(item, settings), captioner.timeline(item, speech)
        return _OUTCOME.dump_python(outcome, mode="json")
    except Unavailable as error:  # Runners pass on only an error's text and its class's name.
        raise DvcError(str(error)) from error
    except Exception as error:
        return cause_of(error)


@dataclass(frozen=True)
class Spread:
    """`load` is picklable, and every worker can write to `folder`."""

    load: Callable[[], VideoCaptioner]
    folder: str
    options: PipelineOptions

    def __call__(self, items: Sequence[Input], speech: bool, settings: object, keep: Keep) -> None:
        tasks = [item._replace(path=storage.absolute(item.path)) for item in items]

        def take(number: int, result: Any) -> None:
            if isinstance(result, str):
                keep(items[number], result.replace(tasks[number].path, items[number].path))
            else:
                keep(items[number], _OUTCOME.validate_python(result))

        work = functools.partial(_work, speech, settings)
        folder = storage.absolute(storage.join(self.folder, storage.JOURNALS))
        run_with_model("Caption", self.load, work, tasks, folder, self.options, take)
