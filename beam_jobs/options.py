"""Beam's own flags, checked, with a runner that is always named."""

import argparse
import contextlib
import io
from collections.abc import Iterator, Sequence

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from dvc_tf.errors import DvcError

LOCAL_RUNNER = "FnApiRunner"


@contextlib.contextmanager
def _usage_errors() -> Iterator[None]:
    """Beam's parser prints pages of usage and exits. Keep its last line."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            yield
    except SystemExit as error:
        raise DvcError(f"Beam's flags: {printed.getvalue().rpartition('error: ')[2].strip()}") from error


def _unknown_flags(flags: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        if group.__module__ == PipelineOptions.__module__:
            with contextlib.suppress(AttributeError):  # Groups with template arguments need Beam's parser.
                group._add_argparse_args(parser)
    return parser.parse_known_args(flags)[1]


def pipeline_options(beam_args: Sequence[str] = ()) -> PipelineOptions:
    """Options for `beam_args`. With no runner named, the job runs in this process, offline."""
    flags = list(beam_args)
    with _usage_errors():
        unknown = _unknown_flags(flags)
        options = PipelineOptions(flags)
        standard = options.view_as(StandardOptions)
    runner = (standard.runner or "").rpartition(".")[2].lower().removesuffix("runner")
    if runner == "dask":
        raise DvcError("the Dask runner loses data without an error; use the default runner or FlinkRunner")
    if runner in ("", "direct", "switchingdirect"):  # These would first try to download Prism.
        standard.runner, runner = LOCAL_RUNNER, "fnapi"
    # A cluster's job server knows more flags than Python does. Here, an unknown flag is a slip.
    if unknown and runner in ("fnapi", "bundlebaseddirect"):
        raise DvcError(f"unrecognized arguments: {' '.join(unknown)}")
    return options
