"""Files, on the local disk and in object stores. docs/files.md is the manual.

Every write appears whole or not at all, and obeys one rule: dvc-tf deletes or replaces only what it wrote and
nobody has changed since. `ownership` holds that rule.
"""

# ruff: noqa: F401  These are the names that other packages use.
from dvc_tf.storage.inputs import check_outputs, check_targets
from dvc_tf.storage.locks import locked, taking_turns
from dvc_tf.storage.ownership import back_up, clear, discard, discard_folder, is_ours, migrate
from dvc_tf.storage.paths import (
    JOURNALS,
    LOCK_NAME,
    PathLike,
    Paths,
    absolute,
    as_paths,
    is_remote,
    join,
    suffix,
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
    size,
    visible_files,
    write_error,
)
from dvc_tf.storage.temporaries import remove_temporaries, temporary, temporary_folder
from dvc_tf.storage.writing import copy_file, copy_folder, open_write, write_bytes, write_json
