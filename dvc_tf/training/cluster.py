"""The devices and workers that train together."""

import functools
import json
import os
from dataclasses import dataclass

import tensorflow as tf

from dvc_tf.errors import DvcError


@dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy
    is_chief: bool = True
    """Only the chief writes. The other workers read the run's folder, so all must see it."""
    workers: int = 1

    def wait_for_all(self) -> None:
        if self.workers > 1:
            self.strategy.reduce(
                "SUM", self.strategy.run(tf.function(lambda: tf.constant(1.0))), None
            ).numpy()


@functools.cache
def _workers(config: str) -> Cluster | None:
    """A process can join a cluster once, and only before it has run anything."""
    try:
        settings = json.loads(config)
        jobs, task = settings["cluster"], settings["task"]
        workers = len(jobs.get("chief", ())) + len(jobs.get("worker", ()))
        is_chief = (task["type"], int(task["index"])) == ("chief" if "chief" in jobs else "worker", 0)
        return (
            Cluster(tf.distribute.MultiWorkerMirroredStrategy(), is_chief, workers) if workers > 1 else None
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DvcError(f"TF_CONFIG: expected JSON with `cluster` and `task`: {error!r}") from error


def find_cluster() -> Cluster:
    """The workers that TF_CONFIG names; without it, this machine's GPUs, or else its logical CPUs."""
    if os.environ.get("TF_CONFIG", "{}").strip() not in ("", "{}") and (
        cluster := _workers(os.environ["TF_CONFIG"])
    ):
        return cluster
    if tf.config.list_logical_devices("GPU"):
        return Cluster(tf.distribute.MirroredStrategy())
    devices = tf.config.list_logical_devices("CPU")
    return Cluster(tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice()))
