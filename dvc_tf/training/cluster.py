"""The devices and workers that train together.

Worker 0, or the `chief`, does the writing and runs the division job. Each worker reads the whole batch and
keeps its share, so the update is that of one device, but for the random draws.
"""

import functools
import json
import logging
import os
import shutil
from dataclasses import dataclass

import tensorflow as tf

from dvc_tf.errors import DvcError
from dvc_tf.runs.config import Recipe

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy
    is_chief: bool = True
    """Only the chief writes. The other workers read the run's folder, so all must see it."""
    workers: int = 1

    def announce(self, recipe: Recipe) -> None:
        """Say which devices train. Refuse a recipe, with its defaults spelt out, that would fail on them."""
        devices = [tf.DeviceSpec.from_string(name) for name in self.strategy.extended.worker_devices]
        on_gpu, replicas = any(x.device_type == "GPU" for x in devices), self.strategy.num_replicas_in_sync
        logger.info(
            "training on %s%s: %d replica%s",
            ", ".join(f"{x.device_type}:{x.device_index}" for x in devices),
            f" of this worker, one of {self.workers}" if self.workers > 1 else "",
            replicas,
            "s" if replicas > 1 else "",
        )
        if not on_gpu and shutil.which("nvidia-smi") and os.getenv("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            logger.warning(
                "an NVIDIA driver is installed, but TensorFlow sees no GPU; "
                "for its CUDA libraries, pip install '.[cuda]'"
            )
        trains_it = any(stage.job == "cross_entropy" for stage in recipe.stages.values())
        discriminates = recipe.captioner.options.get("discriminative_weight")
        if on_gpu and recipe.deterministic and trains_it and discriminates:
            raise DvcError(
                "deterministic: DaS's discriminative loss has no deterministic GPU kernels; set "
                "deterministic=false or captioner.discriminative_weight=0, or hide the GPUs with "
                "CUDA_VISIBLE_DEVICES=-1"
            )

    def wait_for_all(self) -> None:
        if self.workers > 1:
            ones = self.strategy.run(tf.function(lambda: tf.constant(1.0)))
            self.strategy.reduce("SUM", ones, None).numpy()


@functools.cache
def _workers(config: str) -> Cluster | None:
    """A process can join a cluster once, and only before it has run anything."""
    try:
        settings = json.loads(config)
        jobs, task = settings["cluster"], settings["task"]
        workers = len(jobs.get("chief", ())) + len(jobs.get("worker", ()))
        is_chief = (task["type"], int(task["index"])) == ("chief" if "chief" in jobs else "worker", 0)
        if workers <= 1:
            return None
        return Cluster(tf.distribute.MultiWorkerMirroredStrategy(), is_chief, workers)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DvcError(f"TF_CONFIG: expected JSON with `cluster` and `task`: {error!r}") from error


def find_cluster() -> Cluster:
    """The workers that TF_CONFIG names; without it, this machine's GPUs, or else its logical CPUs."""
    config = os.environ.get("TF_CONFIG", "")
    if config.strip() not in ("", "{}") and (cluster := _workers(config)):
        return cluster
    if tf.config.list_logical_devices("GPU"):
        return Cluster(tf.distribute.MirroredStrategy())
    devices = tf.config.list_logical_devices("CPU")
    return Cluster(tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice()))
