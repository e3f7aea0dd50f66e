"""`caption` on a Beam runner. Workers read and describe the inputs, and this process writes the outputs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.caption import caption_all
from dvc_tf import storage
from dvc_tf.captioning import stamps
from dvc_tf.captioning.batch import Keep, Source, caption_one, cause_of
from dvc_tf.captioning.inputs import Input
from dvc_tf.captioning.pretrained.describer import Unavailable
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Timeline

_OUTCOME: pydantic.TypeAdapter = pydantic.TypeAdapter(tuple[str, Timeline])


def _load(open_source: Callable[[], Source], speech: bool, settings: object) -> Callable[[Input], Any]:
    source, listener = open_source(), Listener() if speech else None

    def work(item: Input) -> Any:
        try:
            stamp = stamps.of_input(item, settings)
            return _OUTCOME.dump_python((stamp, caption_one(source, listener, item)), mode="json")
        except Unavailable as error:
            raise DvcError(
                str(error)
            ) from error  # Runners pass on only an error's text and its class's name.
        except Exception as error:
            return cause_of(error)

    return work


@dataclass(frozen=True)
class Spread:
    """`open_source` is picklable, and every worker can write to `folder`."""

    open_source: Callable[[], Source]
    speech: bool
    folder: str
    options: PipelineOptions

    def __call__(self, items: Sequence[Input], settings: object, keep: Keep) -> None:
        tasks = [item._replace(path=storage.absolute(item.path)) for item in items]

        def take(number: int, result: Any) -> None:
            if isinstance(result, str):
                keep(items[number], result.replace(tasks[number].path, items[number].path))
            else:
                keep(items[number], _OUTCOME.validate_python(result))

        load = functools.partial(_load, self.open_source, self.speech, settings)
        caption_all(load, tasks, storage.absolute(self.folder), self.options, take)
