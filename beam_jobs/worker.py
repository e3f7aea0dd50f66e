"""A task's life on a worker: one set-up for the whole job, a saved result, and a guard against crashes."""

import contextlib
import copy
import json
import logging
import threading
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from dvc_tf import storage

RESULT, TRIES = ".json", ".tries"
WANTED = "wanted"
"""A file beside the results while the launcher waits. Without it, a job that was not cancelled runs dry."""
MOST_TRIES = 2
"""Below the four at which Dask and Dataflow give up the whole job."""


class _Loaded(threading.local):
    """Dask sets a DoFn up for every partition, which would load a network for every task."""

    job: str | None = None
    worker: Any = None
    in_bundle = False


_loaded = _Loaded()


def unload() -> None:
    vars(_loaded).clear()


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    """This thread's warnings, which nobody would read in a worker's log."""
    found: list[str] = []
    logger, handler, thread = (
        logging.getLogger("dvc_tf"),
        logging.Handler(logging.WARNING),
        threading.get_ident(),
    )
    handler.addFilter(lambda record: record.thread == thread)
    handler.emit = lambda record: found.append(record.getMessage())  # type: ignore[method-assign]
    logger.addHandler(handler)
    try:
        yield found
    finally:
        logger.removeHandler(handler)


class RunAndSave(beam.DoFn):
    """Saves what `worker` yields for task N as N.json in `folder`. `elsewhere` tells of another process."""

    def __init__(self, worker: beam.DoFn, folder: str, elsewhere: bool) -> None:
        self._worker, self._folder, self._elsewhere = worker, folder, elsewhere

    def process(self, numbered: tuple[int, Any]) -> None:
        stem = storage.join(self._folder, str(numbered[0]))
        if self._elsewhere and not storage.exists(storage.join(self._folder, WANTED)):
            return
        if self._elsewhere and storage.exists(stem + RESULT):  # A lost worker's finished tasks come again.
            return
        if _loaded.job != self._folder:
            unload()
            worker = copy.copy(self._worker)
            worker.setup()
            _loaded.job, _loaded.worker = self._folder, worker
        if not _loaded.in_bundle:
            _loaded.worker.start_bundle()
            _loaded.in_bundle = True
        report = self._guarded(numbered, stem + TRIES) if self._elsewhere else self._run(numbered)
        storage.write_bytes(stem + RESULT, json.dumps(report).encode())

    def finish_bundle(self) -> None:
        if _loaded.in_bundle:
            _loaded.in_bundle = False
            _loaded.worker.finish_bundle()

    def _run(self, numbered: tuple[int, Any]) -> dict[str, Any]:
        [(_, result)] = _loaded.worker.process(numbered)
        return {"result": result}

    def _guarded(self, numbered: tuple[int, Any], counter: str) -> dict[str, Any]:
        """A task that takes its worker down is given up, or it would take down every worker in turn."""
        tries = storage.read_json(counter) if storage.exists(counter) else 0
        if tries >= MOST_TRIES:
            return {}
        storage.write_json(counter, tries + 1)
        try:
            with _warnings() as warnings:
                return {**self._run(numbered), "warnings": warnings}
        except Exception:
            storage.remove(counter)
            raise
