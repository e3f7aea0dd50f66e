"""The one exception for faults that the user can mend, and text that is safe to show."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]|\r(?!\n)")


class DvcError(Exception):
    """A fault in the user's input or environment.

    The message names the file, the video and the cause. The command line prints it without a traceback.
    """


class Unavailable(DvcError):
    """A fault of the model and not of an input, so that there is no use in going on."""


def printable(text: str) -> str:
    """Control characters, but for tabs and line ends, are spelled out as in JSON, which thus stays valid."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
