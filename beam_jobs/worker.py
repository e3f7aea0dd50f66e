"""A task's life on a worker: one set-up for the whole job, a saved result, and a guard against crashes."""

import copy
import json
import logging
import threading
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


class _Warnings(logging.Handler):
    """Keeps this thread's warnings, which nobody would read in a worker's log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.found: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.found.append(record.getMessage())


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

    def infer_output_type(self, input_type: Any) -> Any:
        """Nothing reads its output, and Beam's own inference takes a third of a small job's time."""
        return beam.typehints.Any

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
        logger, warnings = logging.getLogger("dvc_tf"), _Warnings()
        logger.addHandler(warnings)
        try:
            return {**self._run(numbered), "warnings": warnings.found}
        except Exception:
            storage.remove(counter)
            raise
        finally:
            logger.removeHandler(warnings)
