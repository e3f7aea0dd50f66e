"""Write the whole pipeline as a new SavedModel version for TF Serving. Several runs are an ensemble.

example:
  dvc-tf export run --out model
"""

import argparse

from dvc_tf.cli.call import call
from dvc_tf.cli.train import add_allow_code, add_overrides


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a folder that train wrote")
    parser.add_argument(
        "--out", required=True, metavar="MODEL_BASE", help="the folder that holds the versions"
    )
    add_allow_code(parser)
    add_overrides(parser, "selector.count=6")


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.export import export

    print(call(export, args))
