"""Beam's Dask runner, with the defaults, the messages and the clean-up that it lacks.

It computes only a pipeline's last sink, and reports success all the same. So a pipeline must be one chain.
"""

import contextlib
import logging
import math
import warnings

import apache_beam as beam
import distributed
from apache_beam.runners.dask.dask_runner import DaskOptions

from dvc_tf.errors import DvcError

logger = logging.getLogger("dvc_tf.beam")

MOST_PARTITIONS = 2000
"""Up to this many tasks, each travels alone. Beam would give 128 at a time to one worker."""
WATCH_SECONDS = 1


def run(pipeline: beam.Pipeline, tasks: int) -> str:
    """Run a pipeline of so many tasks to its end. Whatever ends the wait also cancels the job."""
    options = pipeline.options.view_as(DaskOptions)
    if not (options.npartitions or options.partition_size):
        options.partition_size = max(1, math.ceil(tasks / MOST_PARTITIONS))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            job = pipeline.run()
    except (OSError, ValueError) as error:
        raise DvcError(f"{options.address or options.scheduler_file}: no Dask scheduler: {error}") from error
    with job.client as client:
        known = None
        while True:
            done, workers = all(future.done() for future in job.futures), set(client.nthreads())
            for worker in sorted((known or set()) - workers):
                logger.warning("Dask lost the worker %s; its unfinished tasks run again", worker)
            if not done and not workers and known != workers:
                logger.warning("The Dask scheduler has no worker; the job waits for one")
            if done:
                return job.wait_until_finish()
            known = workers
            with contextlib.suppress(TimeoutError):
                distributed.wait(job.futures, WATCH_SECONDS)
