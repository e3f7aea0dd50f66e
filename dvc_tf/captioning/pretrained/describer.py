"""A describer turns an event's frames into sentences. Nothing else knows whether it is local or remote."""

import abc
import inspect
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvc_tf import runtime
from dvc_tf.errors import DvcError, Unavailable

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


class OwnDescriber(Describer):
    """Stands round a user's class, or the one that they name, and holds it to the interface."""

    def __init__(self, kind: str | type, wishes: Wishes) -> None:
        if not isinstance(kind, type):
            kind = runtime.find_class(str(kind), "--describer")
        name = f"{kind.__module__}:{kind.__name__}"
        if not issubclass(kind, Describer) or inspect.isabstract(kind):
            raise DvcError(f"--describer: {name} must subclass dvc_tf.Describer, with a describe method")
        try:
            own = self._own = kind(wishes)
            self.wishes, self.model, self.url, self.at_once = own.wishes, own.model, own.url, own.at_once
        except (TypeError, AttributeError) as error:
            raise DvcError(
                f"--describer: {name}: its __init__ must take `wishes` and pass them to super(): {error}"
            ) from error
        self._turns = threading.Semaphore(self.at_once)

    def check(self) -> None:
        self._own.check()

    def describe(self, request: Request) -> list[str]:
        try:
            with self._turns:
                said = self._own.describe(request)
        except DvcError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise DvcError(f"{self.model} raised {error!r} at {place.filename}:{place.lineno}") from error
        drafts = [said] if isinstance(said, str) else said
        if not isinstance(drafts, list | tuple) or not all(isinstance(draft, str) for draft in drafts):
            raise Unavailable(f"{self.model} must return a sentence or a list of them, not {said!r:.100}")
        if not any(draft.strip() for draft in drafts):
            raise Declined(f"{self.model} gave no words")
        return [draft.strip() for draft in drafts if draft.strip()]


class Declined(DvcError):
    """The model gave no sentence for one event. The video goes on, with what was measured of that event."""
