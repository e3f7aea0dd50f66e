"""One module a label format, with a `SUMMARY`, `fits(file)` and `read(file)`.

`read` gives each video's `Timeline`, and raises ValueError with the place and the cause.
"""

from importlib import import_module

# The first that fits reads the file, so a special layout stands before the general one.
_NAMES = (
    "subtitles",
    "transcript",
    "qvhighlights",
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
