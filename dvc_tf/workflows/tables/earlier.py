"""What an earlier command left in a table's folder."""

import contextlib
import posixpath
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records.reader import Records
from dvc_tf.runs.recipes import RUN_FILE


def _object(path: str) -> dict[str, Any]:
    """Empty for a file that is missing, damaged or of another kind."""
    with contextlib.suppress(DvcError):
        if storage.exists(path) and isinstance(found := storage.read_json(path), dict):
            return found
    return {}


def runs_trained_on(records: Records, out: storage.PathLike) -> list[str]:
    files = [storage.join(out, x) for x in storage.list_files(out) if posixpath.basename(x) == RUN_FILE]
    own = [x for x in files if _object(x).get("records_fingerprint") == records.manifest.fingerprint]
    return [x[: -len(RUN_FILE) - 1] for x in own]
