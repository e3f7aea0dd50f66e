"""Serve captions: a video file in and JSON out, and an export over TF Serving's REST and gRPC APIs.

For a MODEL_BASE, this starts an embedded server with TF Serving's API. tensorflow_model_server listens on
every interface, so it is started only with --host 0.0.0.0, if it is on PATH. Both switch to a newer version
when one appears. Stop with Ctrl-C.

examples: dvc-tf serve model
          dvc-tf serve --pretrained
          curl --data-binary @clip.mp4 http://127.0.0.1:8501/v1/models/dvc:caption
          dvc-tf caption clip.npy --duration 60 --server http://127.0.0.1:8501
"""

import argparse
import inspect

from dvc_tf.serving.limits import MAX_VIDEO_SECONDS, VIDEO_LIMITS, Limits
from dvc_tf.serving.ports import CAPTION_PORT, REST_PORT


def _defaults(limit: str) -> str:
    return f"(default: {getattr(Limits, limit)}, and {getattr(VIDEO_LIMITS, limit)} for videos)"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model_base", nargs="?", metavar="MODEL_BASE", help="the folder that `export` or `adapt` wrote")
    add(
        "--pretrained",
        nargs="?",
        const=True,
        default=False,
        metavar="ID_OR_FOLDER",
        help="caption videos with no trained model, as `dvc-tf caption` does",
    )
    add("--server", metavar="URL", help="caption videos with the model of a running TF Serving")
    add("--name", default="dvc", help="the model's name in URLs (default: %(default)s)")
    add(
        "--host",
        help="the address to listen on; 0.0.0.0 for every interface (default: 127.0.0.1)",
    )
    add(
        "--port", type=int, default=REST_PORT, help="the REST port; 0 takes a free one (default: %(default)s)"
    )

    add = parser.add_argument_group("with a MODEL_BASE").add_argument
    add("--embedded", action="store_true", help="use the embedded server with --host 0.0.0.0 too")
    add("--grpc-port", type=int, metavar="PORT", help="default: 8500, or a free port if --port is changed")
    add(
        "--caption-port",
        type=int,
        metavar="PORT",
        help=f"where videos go when TF Serving has the REST port (default: {CAPTION_PORT}, or a free port)",
    )

    add = parser.add_argument_group("limits; TF Serving heeds only --timeout").add_argument
    add("--timeout", type=float, metavar="SECONDS", help=f"fail a request after this {_defaults('timeout')}")
    add("--max-body-mb", type=float, metavar="MIB", help=f"refuse larger requests {_defaults('max_body_mb')}")
    add(
        "--max-queue",
        type=int,
        metavar="N",
        help=f"refuse requests while this many are waiting or running {_defaults('max_queue')}",
    )
    add(
        "--max-video-seconds",
        type=float,
        default=MAX_VIDEO_SECONDS,
        metavar="SECONDS",
        help="refuse longer videos (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.serve import serve

    serve(**{name: getattr(args, name) for name in inspect.signature(serve).parameters if name in args})
