"""Train a recipe's stages in order. The same command again goes on where it stopped.

example:
  dvc-tf train das --records records --out run --set units=128
"""

import argparse

from dvc_tf.cli.call import call
from dvc_tf.runs.catalog import CATALOG

PASSES_FLAGS = True


def add_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--set",
        dest="overrides",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"change a setting, such as {example}",
    )


def add_allow_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-code",
        action="store_true",
        help="import the Python code that a stored run names, if you trust it",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", help="a YAML file, or a shipped recipe: small-data, das, tsrm-cmg, ta, bi-afcg, ..."
    )
    parser.add_argument("--records", required=True, help="the folder that preprocess wrote")
    parser.add_argument("--out", required=True, metavar="RUN", help="the run's folder")
    add_overrides(parser, "captioner.units=128")
    parser.add_argument(
        "--max-steps", type=int, metavar="N", help="cap each stage's updates and validation videos"
    )
    parser.add_argument("--init", metavar="RUN", help="fine-tune: start from this run's weights and words")
    add_allow_code(parser)
    parts = "".join(f"  {role}.name: {', '.join(names)}\n" for role, names in CATALOG.items())
    parser.epilog = f"a recipe's parts, besides my_module:MyClass:\n{parts}\n"
    parser.epilog += "Other flags go to Beam, for the division job."


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.train import train

    call(train, args)
    print(args.out)
