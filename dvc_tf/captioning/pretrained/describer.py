"""A describer turns an event's frames into sentences. Nothing else knows whether it is local or remote."""

import abc
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvc_tf import runtime
from dvc_tf.errors import DvcError

MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Wishes:
    """What the user says of the footage, asks in place of the usual question, and wants it written in."""

    context: str | None = None
    prompt: str | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        for name, text in vars(self).items():
            if text is not None and not 0 < len(text.strip()) <= MAX_CHARACTERS:
                raise DvcError(
                    f"--{name} must have 1 to {MAX_CHARACTERS:,} characters, not {len(text.strip()):,}"
                )
            if text is not None and text != text.encode(errors="ignore").decode():
                raise DvcError(f"--{name} is not valid UTF-8")

    @property
    def english(self) -> bool:
        language = (self.language or "en").strip().lower().split("-")[0]
        return language in ("english", "en", "eng")


class Request(NamedTuple):
    """RGB `frames` in order, their `times` from the event's start, and its length in `seconds`.

    `speech` is what is said in it, and `earlier` the sentence of an earlier event that looks like it or has
    the same person. With `nobody`, the detector found no person in it. Before a running camera, `measured` is
    a sentence of what is known without a describer, and `close_up` shows whom or what that is about.
    """

    frames: Sequence[np.ndarray]
    times: Sequence[float]
    seconds: float
    idle: bool = False
    speech: str = ""
    earlier: str = ""
    nobody: bool = False
    measured: str = ""
    close_up: np.ndarray | None = None


class Describer(abc.ABC):
    """Subclass it, write `describe`, and name the class with `--describer my_module:MyDescriber`."""

    at_once = 1
    """How many requests may run side by side."""
    url: str | None = None
    """Where the frames go, if they leave this machine. The user is then told how many, beforehand."""

    def __init__(self, wishes: Wishes) -> None:
        self.wishes = wishes
        self.model = f"{type(self).__module__}:{type(self).__name__}"
        """Its name in messages. `--resume` captions again when it changes."""

    @abc.abstractmethod
    def describe(self, request: Request) -> list[str]:
        """One or more drafts of the event's sentence. One that comes twice counts twice."""

    def check(self) -> None:  # noqa: B027
        """With a `url`: raise Unavailable if it cannot be used. This comes before any long work."""


def own_describer(name: str, wishes: Wishes) -> Describer:
    kind = runtime.find_class(name, "--describer")
    if not issubclass(kind, Describer) or inspect.isabstract(kind):
        raise DvcError(f"--describer: {name} must be a subclass of dvc_tf.Describer, with a describe method")
    return kind(wishes)


class Declined(DvcError):
    """The model gave no sentence for one event. The video goes on, with what was measured of that event."""
