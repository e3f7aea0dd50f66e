"""Room on the disk."""

import os
import shutil
from pathlib import Path

from dvc_tf import storage


def folder_bytes(folder: storage.PathLike) -> int:
    return sum(storage.size(storage.join(folder, name)) for name in storage.list_files(folder))


def shortage(folder: storage.PathLike, needed: float) -> str | None:
    """Why `folder` cannot grow to `needed` bytes, if so. An object store always can."""
    if storage.is_remote(folder):
        return None
    path = Path(os.path.abspath(folder))
    room = shutil.disk_usage(next(x for x in (path, *path.parents) if x.exists())).free + folder_bytes(folder)
    if room >= needed:
        return None
    return f"{folder}: it needs {needed / 1e9:.1f} GB, and its disk has room for {room / 1e9:.1f} GB"
