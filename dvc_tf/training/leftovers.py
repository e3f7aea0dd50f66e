"""Removes what a run no longer needs. Whatever is not the run's own stays."""

import os
from fnmatch import fnmatch

from dvc_tf import storage
from dvc_tf.records import framing
from dvc_tf.runs.run import RunInfo
from dvc_tf.training.progress import checkpoint_name

WEIGHTS_PREFIX, DIVISION_FOLDER = "weights-", "division"


def _is_log(path: str) -> bool:
    """TensorFlow writes a fold's logs itself, so they have checksums and no seal."""
    if not fnmatch(os.path.basename(path), "events.out.tfevents.*.v2"):
        return False
    with storage.open_read(path) as stream:
        return framing.is_intact(stream)


def tidy(folder: str, info: RunInfo) -> None:
    """Earlier weights, finished stages' checkpoints and, once all is trained, the divisions."""
    done = {checkpoint_name(stage) for stage in info.finished_stages}
    done |= {f"{WEIGHTS_PREFIX}{number}.npz" for number in range(len(info.finished_stages))}
    for name in storage.list_files(folder):
        if name in done and name != info.weights_file:
            storage.discard(storage.join(folder, name))
    if not info.unfinished_stages:
        for stage in info.finished_stages:
            storage.discard_folder(storage.join(folder, DIVISION_FOLDER, stage), _is_log)


def forget(folder: str, stage: str) -> None:
    """Put out of the way all that `stage` and its folds would go on from."""
    storage.clear(storage.join(folder, checkpoint_name(stage)))
    folds = storage.join(folder, DIVISION_FOLDER, stage)
    for name in storage.list_files(folds):
        if name.endswith(".npz"):
            storage.clear(storage.join(folds, name))
