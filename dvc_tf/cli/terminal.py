"""Standard output and standard error: no control characters, and no traceback when a write fails."""

import argparse
import contextlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

from dvc_tf import storage
from dvc_tf.errors import printable


def message(text: str) -> str:
    """Later lines are indented, so that a line feed in a name cannot pass for another message."""
    return re.sub(r"(?<=.)\n(?=\S)", "\n  ", printable(text))


class Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return message(super().formatMessage(record))


class Parser(argparse.ArgumentParser):
    def error(self, text: str) -> NoReturn:
        super().error(message(text))


class _Output:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        """Flushes, so that a failure comes here and not when Python exits."""
        try:
            self._stream.write(printable(text))
            self._stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())  # Python will flush once more.
            if isinstance(error, BrokenPipeError):
                raise
            raise storage.write_error("standard output", error) from error
        return len(text)


def prepare_for(format: str) -> None:
    """Files are UTF-8 whatever the locale; text is for the terminal."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding=None if format == "text" else "utf-8", errors="backslashreplace")


@contextlib.contextmanager
def guarded_output() -> Iterator[None]:
    with contextlib.redirect_stdout(sys.stdout and _Output(sys.stdout)):
        yield
