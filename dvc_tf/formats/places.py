"""Where caption files go."""

import os
from collections.abc import Sequence

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.outputs import FORMATS, format_of
from dvc_tf.storage import PathLike


def write_output(path: PathLike, content: str, by_person: bool = False) -> None:
    """Every caption file is written here."""
    storage.write_bytes(followed(path), content.encode(errors="backslashreplace"), by_person=by_person)


def followed(path: PathLike) -> PathLike:
    """A link is written through, not replaced."""
    return os.path.realpath(path) if os.path.islink(path) else path


def targets(
    out: PathLike | None, format: str, stems: Sequence[str], several: bool
) -> tuple[str | None, dict[str, str]]:
    """The one file to write, or else each input's own. `several` tells of a folder or a list of inputs."""
    if out is None:
        return None, {}
    out = os.fspath(out)
    if os.path.isdir(out) or out.endswith(("/", os.sep)) or (several and format_of(out) is None):
        return None, {stem: storage.join(out, stem + FORMATS[format].extension) for stem in stems}
    if len(stems) > 1 and FORMATS[format].one_video:
        raise DvcError(f"{out}: {format} holds one video; for several, give --out a folder")
    return out, {}


def check_outside(paths: Sequence[str], source: str) -> None:
    """A file among the labels of a folder would be read with them the next time."""
    inside = os.path.join(os.path.realpath(source), "")
    for path in paths:
        if os.path.realpath(path).startswith(inside):
            raise DvcError(f"{path}: this is inside the input {source}; give --out another place")
