"""Serve exported models over TF Serving's REST and gRPC APIs.

Starts tensorflow_model_server if it is on PATH, and otherwise an embedded server with the same API.
Both switch to a newer version when one appears in MODEL_BASE. Stop with Ctrl-C.

example:
  dvc-tf serve model --port 8501
  dvc-tf caption clip.npy --duration 60 --server http://127.0.0.1:8501
"""

import argparse

from dvc_tf.serving.limits import Limits
from dvc_tf.serving.ports import REST_PORT


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model_base", metavar="MODEL_BASE", help="the folder that `dvc-tf export` wrote")
    add("--name", default="dvc", help="the model's name in URLs (default: %(default)s)")
    add(
        "--port", type=int, default=REST_PORT, help="the REST port; 0 takes a free one (default: %(default)s)"
    )
    add("--grpc-port", type=int, metavar="PORT", help="default: 8500, or a free port if --port is changed")
    add(
        "--timeout",
        type=float,
        default=Limits.timeout,
        metavar="SECONDS",
        help="fail a request after this long (default: %(default)s)",
    )
    add = parser.add_argument_group("the embedded server").add_argument
    add("--embedded", action="store_true", help="use it even if tensorflow_model_server is on PATH")
    add(
        "--host",
        help="the address to listen on; naming one interface implies --embedded (default: 127.0.0.1)",
    )
    add(
        "--max-body-mb",
        type=float,
        default=Limits.max_body_mb,
        metavar="MIB",
        help="refuse larger requests (default: %(default)s)",
    )
    add(
        "--max-queue",
        type=int,
        default=Limits.max_queue,
        metavar="N",
        help="refuse requests while this many are waiting or running (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.serve import serve

    serve(
        args.model_base,
        name=args.name,
        host=args.host,
        port=args.port,
        grpc_port=args.grpc_port,
        embedded=args.embedded,
        max_body_mb=args.max_body_mb,
        max_queue=args.max_queue,
        timeout=args.timeout,
    )
