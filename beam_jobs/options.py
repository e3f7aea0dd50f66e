"""Beam's own flags, checked, with a runner that is always named.

Beam downloads the job server of Flink or Spark, unless --flink_job_server_jar or --spark_job_server_jar names
it. With --environment_type=LOOPBACK, the launching process does the work. Except on Dask,
--setup_file=setup.py ships dvc-tf from a checkout; that needs `pip install build 'setuptools>=77'`, and has
not been run on a cluster.
"""

import argparse
import contextlib
import io
import os
from collections.abc import Sequence

from apache_beam.options.pipeline_options import (
    DirectOptions,
    PipelineOptions,
    PortableOptions,
    SetupOptions,
    StandardOptions,
)

from dvc_tf.errors import DvcError

LOCAL_RUNNER = "FnApiRunner"
DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_LOCAL_RUNNERS = ("fnapi", "bundlebaseddirect")


def _unknown_flags(flags: list[str], *more: type[PipelineOptions]) -> list[str]:
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        if group.__module__ == PipelineOptions.__module__ or group in more:
            with contextlib.suppress(AttributeError):  # Groups with template arguments need Beam's parser.
                group._add_argparse_args(parser)
    return parser.parse_known_args(flags)[1]


def _runner(options: PipelineOptions) -> str:
    return (options.view_as(StandardOptions).runner or "").rpartition(".")[2].lower().removesuffix("runner")


def _dask_options() -> type[PipelineOptions]:
    try:
        from beam_jobs.on_dask import DaskOptions
    except ImportError as error:
        raise DvcError("--runner=DaskRunner needs the dask extra: pip install '.[dask]'") from error
    return DaskOptions


def pipeline_options(beam_args: Sequence[str] = ()) -> PipelineOptions:
    """Options for `beam_args`. With no runner named, the job runs in this process, offline."""
    flags = list(beam_args)
    try:
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            options = PipelineOptions(flags)
            standard, setup = options.view_as(StandardOptions), options.view_as(SetupOptions)
            more = [_dask_options()] if _runner(options) == "dask" else []
            unknown = _unknown_flags(flags, *more)
    except SystemExit as error:  # Beam's parser prints pages of usage and exits. Keep its last line.
        raise DvcError(f"Beam's flags: {printed.getvalue().rpartition('error: ')[2].strip()}") from error
    if _runner(options) in ("", "direct", "switchingdirect"):  # These would first try to download Prism.
        standard.runner = LOCAL_RUNNER
    # A cluster's job server knows more flags than Python does. Here, an unknown flag is a slip.
    if unknown and _runner(options) in (*_LOCAL_RUNNERS, "dask"):
        raise DvcError(f"unrecognized arguments: {' '.join(unknown)}")
    if more:
        standard.runner, dask = DASK_RUNNER, options.view_as(*more)  # Beam lacks its short name.
        if not (dask.address or dask.scheduler_file):
            raise DvcError(
                "--runner=DaskRunner needs a scheduler, as in --dask_client_address=tcp://127.0.0.1:8786"
            )
        if setup.setup_file:
            raise DvcError("Dask ships no code: leave out --setup_file, and install dvc-tf on every machine")
    if _runner(options) == "portable" and not options.view_as(PortableOptions).job_endpoint:
        raise DvcError("--runner=PortableRunner needs its job server, as in --job_endpoint=127.0.0.1:8099")
    if setup.setup_file:
        setup.setup_file = os.path.abspath(setup.setup_file)  # Beam fails on a bare name.
    return options


def in_this_process(options: PipelineOptions) -> bool:
    mode = options.view_as(DirectOptions).direct_running_mode
    return _runner(options) in _LOCAL_RUNNERS and mode != "multi_processing"
