"""Progress with the time left: a bar on a terminal, and elsewhere a plain line now and then."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from dvc_tf.errors import printable

logger = logging.getLogger("dvc_tf.progress")

LINE_SECONDS = 30.0
SHARE = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
"""A `bar_format` for work whose units mean nothing to the user."""
_hidden = ContextVar("hidden", default=False)


class _Bar(tqdm):
    def __str__(self) -> str:
        """The name and the postfix may come from a file's name."""
        facts = dict(self.format_dict)
        for key in ("prefix", "postfix"):
            facts[key] = " ".join(printable(facts[key] or "").splitlines())
        return self.format_meter(**facts)


class _Lines(tqdm):
    """tqdm also redraws and clears its bars around every print; a log wants neither."""

    _shown = 0.0

    def clear(self, *_: Any, **__: Any) -> None:
        pass

    def display(self, *_: Any, **__: Any) -> None:
        if self.n and not self.disable and self.format_dict["elapsed"] >= self._shown + LINE_SECONDS:
            self._shown = self.format_dict["elapsed"]
            facts: dict[str, Any] = {**self.format_dict, "ncols": None, "bar_format": self._words()}
            logger.info("%s", self.format_meter(**facts))

    def _words(self) -> str:
        done = "{percentage:.0f}%, {remaining} left" if self.total else "{n_fmt}{unit}"
        return "{desc}: " + done + "{postfix}"

    def close(self) -> None:
        self.disable = True


def _is_shown(record: logging.LogRecord) -> bool:
    return not _hidden.get()


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """This thread prints nothing meanwhile. Its bars and warnings go only to a log that is set up."""
    if logging.lastResort is not None:
        logging.lastResort.addFilter(_is_shown)
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


def bar(name: str, total: float | None = None, iterable: Any = None, **options: Any) -> tqdm:
    """A tqdm that leaves no trace when it ends."""
    options = {"desc": name, "total": total, "leave": False, "smoothing": 0, "miniters": 0} | options
    options.setdefault("unit_scale", total is None and iterable is None)
    if not _hidden.get() and sys.stderr is not None and sys.stderr.isatty():
        return _Bar(iterable, **options)
    options |= {"mininterval": LINE_SECONDS, "maxinterval": 1e9}
    return _Lines(iterable, **options)
