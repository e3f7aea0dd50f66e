"""Beam's Dask runner, with the defaults, the messages and the clean-up that it lacks.

It computes only a pipeline's last sink, and reports success all the same. So a pipeline must be one chain.
"""

import contextlib
import logging
import math
import warnings
from typing import Any

import apache_beam as beam
import distributed
from apache_beam.runners.dask.dask_runner import DaskOptions

from dvc_tf.errors import DvcError

logger = logging.getLogger("dvc_tf.beam")

MOST_PARTITIONS = 2000
"""Up to this many tasks, each travels alone. Beam would give 128 at a time to one worker."""
WATCH_SECONDS = 1


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _follow(job: Any) -> str:
    known: set[str] | None = None
    while True:
        done, workers = all(future.done() for future in job.futures), set(job.client.nthreads())
        for worker in sorted((known or set()) - workers):
            logger.warning("Dask lost the worker %s; its unfinished tasks run again", worker)
        if done:
            return job.wait_until_finish()
        if not workers and known != workers:
            logger.warning("The Dask scheduler has no worker; the job waits for one")
        known = workers
        with contextlib.suppress(TimeoutError):
            distributed.wait(job.futures, WATCH_SECONDS)


def run(pipeline: beam.Pipeline, tasks: int) -> str:
    """Run a pipeline of so many tasks to its end. Whatever ends the wait also cancels the job."""
    options = pipeline.options.view_as(DaskOptions)
    scheduler = options.address or options.scheduler_file
    if not (options.npartitions or options.partition_size):
        options.partition_size = max(1, math.ceil(tasks / MOST_PARTITIONS))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            job = pipeline.run()
    except (OSError, ValueError) as error:
        raise DvcError(f"{scheduler}: no Dask scheduler: {error}") from error
    client_log = logging.getLogger("distributed.client")  # It logs each attempt to reconnect.
    client_log.addFilter(_has_no_traceback)
    try:
        return _follow(job)
    except Exception as error:
        if job.client.status == "running" and not any(future.cancelled() for future in job.futures):
            raise
        raise DvcError(f"{scheduler}: the Dask scheduler has gone, or has dropped the job") from error
    finally:
        job.client.close()
        client_log.removeFilter(_has_no_traceback)
