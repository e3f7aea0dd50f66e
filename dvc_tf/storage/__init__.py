"""Files, on the local disk and in object stores. docs/files.md is the manual.

Every write appears whole or not at all, and obeys one rule: dvc-tf deletes or replaces only what it wrote and
nobody has changed since. `ownership` holds that rule.
"""

from dvc_tf.storage.folders import (
    LOCK_NAME,
    copy_folder,
    discard_folder,
    lock_file,
    locked,
    remove_temporaries,
)
from dvc_tf.storage.inputs import check_outputs, check_targets
from dvc_tf.storage.ownership import back_up, clear, discard, is_ours
from dvc_tf.storage.paths import (
    TEMPORARY_PREFIX,
    PathLike,
    Paths,
    absolute,
    as_paths,
    is_remote,
    join,
    temporary_name,
)
from dvc_tf.storage.plain import (
    exists,
    list_files,
    open_read,
    read_bytes,
    read_json,
    read_range,
    remove,
    rename,
    size,
    write_error,
)
from dvc_tf.storage.writing import open_write, write_bytes, write_json

__all__ = [
    "LOCK_NAME",
    "TEMPORARY_PREFIX",
    "PathLike",
    "Paths",
    "absolute",
    "as_paths",
    "back_up",
    "check_outputs",
    "check_targets",
    "clear",
    "copy_folder",
    "discard",
    "discard_folder",
    "exists",
    "is_ours",
    "is_remote",
    "join",
    "list_files",
    "lock_file",
    "locked",
    "open_read",
    "open_write",
    "read_bytes",
    "read_json",
    "read_range",
    "remove",
    "remove_temporaries",
    "rename",
    "size",
    "temporary_name",
    "write_bytes",
    "write_error",
    "write_json",
]
