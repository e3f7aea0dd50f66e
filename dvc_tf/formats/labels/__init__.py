"""One module a label format, with a `SUMMARY`, `fits(file)` and `read(file)`.

`read` gives each video's `Timeline`, and raises ValueError with the place and the cause. A format that is
also written has its writer in the same module, and a line in `outputs.FORMATS`.
"""

from importlib import import_module

from dvc_tf.formats.label_file import LabelFile

# The first that fits reads the file, so a special layout stands before the general one.
_NAMES = (
    "subtitles",
    "transcript",
    "qvhighlights",
    "search_results",
    "label_studio",
    "tacos",
    "via",
    "activitynet",
    "elan",
    "markers",
    "scenes",
    "mdvc",
    "table",
    "charades",
    "chapters",
    "id_list",
)
LABEL_FORMATS = {name: import_module(f"{__name__}.{name}") for name in _NAMES}


def fitting_layout(file: LabelFile) -> str | None:
    return next((name for name, entry in LABEL_FORMATS.items() if entry.fits(file)), None)
