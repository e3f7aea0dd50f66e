"""Files, on the local disk and in object stores. docs/files.md is the manual.

Every write appears whole or not at all, and obeys one rule: dvc-tf deletes or replaces only what it wrote and
nobody has changed since. `ownership` holds that rule.
"""

from dvc_tf.storage.folders import copy_folder, discard_folder
from dvc_tf.storage.inputs import check_outputs, check_targets
from dvc_tf.storage.locks import lock_file, locked, taking_turns
from dvc_tf.storage.ownership import back_up, clear, discard, is_ours, migrate
from dvc_tf.storage.paths import (
    JOURNALS,
    LOCK_NAME,
    SEALS,
    TEMPORARY_PREFIX,
    PathLike,
    Paths,
    absolute,
    as_paths,
    is_remote,
    join,
    suffix,
    temporary_name,
)
from dvc_tf.storage.plain import (
    exists,
    is_folder,
    list_files,
    open_read,
    read_bytes,
    read_json,
    read_range,
    remove,
    rename,
    size,
    visible_files,
    write_error,
)
from dvc_tf.storage.temporaries import remove_temporaries, temporary, temporary_folder
from dvc_tf.storage.writing import open_write, write_bytes, write_json

__all__ = [
    "JOURNALS",
    "LOCK_NAME",
    "SEALS",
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
    "is_folder",
    "is_ours",
    "is_remote",
    "join",
    "list_files",
    "lock_file",
    "locked",
    "migrate",
    "open_read",
    "open_write",
    "read_bytes",
    "read_json",
    "read_range",
    "remove",
    "remove_temporaries",
    "rename",
    "size",
    "suffix",
    "taking_turns",
    "temporary",
    "temporary_folder",
    "temporary_name",
    "visible_files",
    "write_bytes",
    "write_error",
    "write_json",
]
