"""The one exception for faults that the user can mend."""


class DvcError(Exception):
    """A fault in the user's input or environment.

    The message names the file, the video and the cause. The command line prints it without a traceback.
    """
