"""`dvc-tf export`."""

import logging
import os

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.runs.recipes import Overrides

logger = logging.getLogger(__name__)
GRAPH_FILE = "saved_model.pb"


def _next_version(base: storage.PathLike) -> int:
    if storage.is_remote(base):
        names = [name.split("/")[0] for name in storage.list_files(base)]
    else:
        names = os.listdir(base)
    return max((int(name) for name in names if name.isascii() and name.isdigit()), default=0) + 1


def export(
    runs: storage.Paths, out: storage.PathLike, *, overrides: Overrides = (), allow_code: bool = False
) -> str:
    """Write the whole pipeline as the next version under `out`, and return that version's folder.

    Args:
        runs: One run, or several as an ensemble.
        out: TF Serving's model base folder.
        overrides: Changes to the settings of decoding, ranking, the selector or the proposer.
        allow_code: Import the parts that a stored run names as "module:Class".
    """
    storage.check_outputs([out], storage.as_paths(runs))
    runtime.load_tensorflow()
    import tensorflow as tf

    from dvc_tf.runs.backend import RunModel
    from dvc_tf.runs.saved_model import write_saved_model

    with tf.device("CPU"):
        model = RunModel(storage.as_paths(runs), overrides, allow_code)
    if model.pipeline.recalls:
        logger.warning(
            "%s has a memory, so the export holds its training sentences word for word; "
            "--set decoding.recall=false leaves them out",
            model.runs[0].folder,
        )
    remote = storage.is_remote(out)
    with (
        storage.locked(out),
        storage.temporary_folder() if remote else storage.temporary(storage.join(out, "model")) as draft,
    ):
        version = storage.join(out, str(_next_version(out)))
        try:
            write_saved_model(model, draft)
            if remote:
                storage.copy_folder(draft, version, last=GRAPH_FILE)  # A store cannot rename a folder.
            else:
                for name in storage.list_files(draft):
                    with open(os.path.join(draft, name), "rb+") as written:
                        os.fsync(written.fileno())
                os.rename(draft, version)
        except tf.errors.OpError as error:
            cause = (
                "the disk is full" if "No space" in error.message else error.message.strip().splitlines()[0]
            )
            raise DvcError(f"{out}: cannot write the model: {cause}") from error
        except OSError as error:
            raise storage.write_error(out, error) from error
    return version
