"""Runs a list of tasks through Beam and brings a small JSON result of each back.

A task names its input and writes its own shard, so features never pass through a shuffle.

In an object store, the launcher pays one request to read each result, and up to two to clear it away.
"""

import contextlib
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from tqdm import tqdm

from beam_jobs.options import DASK_RUNNER, in_this_process
from beam_jobs.worker import RESULT, WANTED, RunAndSave, unload
from dvc_tf import progress, runtime, storage
from dvc_tf.errors import DvcError

logger = logging.getLogger("dvc_tf.beam")

LOST = "its worker died twice while at it, perhaps for lack of memory"
LOOK_SECONDS = 0.3
LOOK_SHARE = 0.1
"""A long list of results is looked at less often, so that looking takes only this share of the time."""
READERS = 16

Take = Callable[[int, Any], Any]


class _Results:
    """Gathers the workers' reports as they appear, wherever the workers run."""

    def __init__(self, folder: str, sizes: Sequence[int], take: Take, lost: Callable[[int], Any]) -> None:
        self._folder, self._sizes, self._take, self._lost = folder, sizes, take, lost
        self.taken: dict[int, Any] = {}

    def _new(self) -> list[int]:
        names = (name for name in storage.list_files(self._folder) if name.endswith(RESULT))
        numbers = (int(name.removesuffix(RESULT)) for name in names if name[0].isdigit())
        return sorted(number for number in numbers if number not in self.taken)

    def _read(self, number: int) -> dict[str, Any]:
        return storage.read_json(storage.join(self._folder, f"{number}{RESULT}"))

    def _gather(self, numbers: list[int], bar: tqdm) -> None:
        with ThreadPoolExecutor(READERS) as pool:
            reports = (pool.map if storage.is_remote(self._folder) else map)(self._read, numbers)
            for number, report in zip(numbers, reports, strict=True):
                self.taken[number] = self._take(number, report["result"] if report else self._lost(number))
                for warning in report.get("warnings", ()):
                    logger.warning("%s", warning)
        videos = sum(self._sizes[number] for number in numbers)
        bar.set_postfix_str(f"{bar.n + videos:,} of {bar.total:,} videos", refresh=False)
        bar.update(videos)

    @contextlib.contextmanager
    def following(self, name: str) -> Iterator[None]:
        """However the block ends, what is finished by then has been taken."""
        done = threading.Event()

        def follow() -> None:
            pause = LOOK_SECONDS
            while not done.wait(pause):
                with contextlib.suppress(Exception):  # One that lasts is raised by the last look.
                    start, numbers = time.monotonic(), self._new()
                    pause = max(LOOK_SECONDS, (time.monotonic() - start) / LOOK_SHARE)
                    self._gather(numbers, bar)

        with progress.bar(name, sum(self._sizes), bar_format=progress.SHARE + "{postfix}") as bar:
            follower = threading.Thread(target=follow, daemon=True)
            follower.start()
            try:
                yield
            finally:
                done.set()
                follower.join()
                self._gather(self._new(), bar)


@contextlib.contextmanager
def _plain_errors(elsewhere: bool) -> Iterator[None]:
    """Raise a worker's DvcError as itself, without the tracebacks that Beam logs and wraps it in.

    When the workers are `elsewhere`, any other failure becomes one line too; their logs have the rest.
    """

    def is_new(record: logging.LogRecord) -> bool:
        ours = record.exc_info and isinstance(record.exc_info[1], DvcError)
        return not ours and "DvcError" not in record.getMessage()

    modules = ["common", "worker.sdk_worker", "portability.portable_runner", "portability.local_job_service"]
    names = ["", *(f"apache_beam.runners.{module}" for module in modules)]
    for name in names:
        logging.getLogger(name).addFilter(is_new)
    try:
        yield
    except Exception as error:
        if isinstance(error, DvcError):
            raise DvcError(str(error).partition(" [while running ")[0]) from error
        text = f"{type(error).__name__}: {error}".strip()
        if found := re.search(r"DvcError: (.+?)(?: \[while running .*)?$", text, re.MULTILINE):
            raise DvcError(found[1]) from error
        if elsewhere:
            raise DvcError(f"the Beam job failed: {text.splitlines()[-1].strip()[:600]}") from error
        raise
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(is_new)


def _wait(job: Any) -> str:
    """Left to Beam, a job would go on, and cost money, after Ctrl-C or SIGTERM has stopped the command."""
    with runtime.orderly_termination():
        try:
            return job.wait_until_finish()
        except (KeyboardInterrupt, SystemExit):
            try:
                job.cancel()
            except Exception as error:  # Each runner has its own kinds.
                cause = " ".join(str(error).split())[:300]
                logger.warning("The Beam job starts no more tasks, but could not be cancelled: %s", cause)
            raise


def run_tasks(
    name: str,
    worker: beam.DoFn,
    tasks: Sequence[Any],
    sizes: Sequence[int],
    folder: str,
    options: PipelineOptions,
    take: Take = lambda _, result: result,
    lost: Callable[[int], Any] | None = None,
) -> list[Any]:
    """Run `worker`, which takes (number, task) and yields (number, result), and return the results in order.

    Args:
        sizes: Each task's number of videos.
        folder: The results pass through a temporary folder in this one.
        take: Gets each number and result as it arrives, in any thread, and returns what to keep of it.
        lost: Gives the result of a task that its workers died of. Without it, such a task is an error.
    """

    def refuse(number: int) -> None:
        raise DvcError(f"{name}: task {number + 1} of {len(tasks)}: {LOST}")

    elsewhere = not in_this_process(options)
    try:
        pipeline = beam.Pipeline(options=options)
    except (ValueError, ImportError) as error:
        raise DvcError(f"Beam's flags: {error}") from error
    with storage.temporary(storage.join(folder, "results")) as passing:
        storage.write_bytes(storage.join(passing, WANTED), b"")
        results = _Results(passing, sizes, take, lost or refuse)
        run = RunAndSave(worker, passing, elsewhere)
        pipeline | "List tasks" >> beam.Create(list(enumerate(tasks))) | name >> beam.ParDo(run)
        try:
            with results.following(name), _plain_errors(elsewhere):
                if options.view_as(StandardOptions).runner == DASK_RUNNER:
                    from beam_jobs import on_dask

                    state = on_dask.run(pipeline, len(tasks))
                else:
                    state = _wait(pipeline.run())
        finally:
            unload()
    if missing := len(tasks) - len(results.taken):
        raise DvcError(
            f"{folder}: the Beam job ended as {state}, but {missing} of its {len(tasks)} results are "
            "missing; every worker must be able to write to this folder"
        )
    return [results.taken[number] for number in range(len(tasks))]
