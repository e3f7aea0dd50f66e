"""Runs a list of tasks through Beam and brings a small JSON result of each back.

A task names its input and writes its own shard, so features never pass through a shuffle.
"""

import contextlib
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from tqdm import tqdm

from dvc_tf import storage
from dvc_tf.errors import DvcError


def _save_result(numbered: tuple[int, Any], folder: str) -> None:
    storage.write_json(storage.join(folder, f"{numbered[0]}.json"), numbered[1])


@contextlib.contextmanager
def _progress(name: str, folder: str, sizes: Sequence[int]) -> Iterator[None]:
    """Show a bar that follows the results, wherever the workers run."""
    done = threading.Event()

    def follow(bar: tqdm) -> None:
        while not done.wait(2 if storage.is_remote(folder) else 0.3):
            numbers = [int(file[:-5]) for file in storage.list_files(folder) if file[0].isdigit()]
            bar.update(sum(sizes[number] for number in numbers) - bar.n)

    with tqdm(total=sum(sizes), desc=name, unit="video", disable=None, leave=False) as bar:
        follower = threading.Thread(target=follow, args=[bar], daemon=True)
        if not bar.disable:
            follower.start()
        try:
            yield
        finally:
            done.set()
            if follower.is_alive():
                follower.join()


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Raise a worker's DvcError as itself, without the tracebacks that Beam logs and wraps it in."""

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
        text = f"{type(error).__name__}: {error}"
        if found := re.search(r"DvcError: (.+?)(?: \[while running .*)?$", text, re.MULTILINE):
            raise DvcError(found[1]) from error
        raise
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(is_new)


def run_tasks(
    name: str,
    worker: beam.DoFn,
    tasks: Sequence[Any],
    sizes: Sequence[int],
    folder: str,
    options: PipelineOptions,
) -> list[Any]:
    """Run `worker`, which takes (number, task) and yields (number, result), and return the results in order.

    `sizes` has each task's number of videos. The results pass through a temporary folder in `folder`.
    """
    results = storage.temporary_name(storage.join(folder, "results"))
    try:
        pipeline = beam.Pipeline(options=options)
    except ValueError as error:
        raise DvcError(f"Beam's flags: {error}") from error
    (
        pipeline
        | "List tasks" >> beam.Create(list(enumerate(tasks)))
        | name >> beam.ParDo(worker)
        | "Save results" >> beam.Map(_save_result, results)
    )
    with _plain_errors(), _progress(name, results, sizes):
        state = pipeline.run().wait_until_finish()
    paths = [f"{number}.json" for number in range(len(tasks))]
    if missing := set(paths) - set(storage.list_files(results)):
        raise DvcError(
            f"{folder}: the Beam job ended as {state}, but {len(missing)} of its {len(tasks)} results are "
            "missing; every worker must be able to write to this folder"
        )
    return [storage.read_json(storage.join(results, path)) for path in paths]
