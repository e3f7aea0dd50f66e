"""Train, predict and score a list of recipes, and print their table (x100).

A shipped folder, such as paper/das, stands for all its recipes. A+B+C is an ensemble.

example:
  dvc-tf reproduce paper/das/sa paper/das/ha --records records --out table
"""

import argparse

from dvc_tf.cli.call import call
from dvc_tf.cli.train import add_allow_code, add_overrides
from dvc_tf.metrics.printout import markdown_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipes", nargs="+", metavar="RECIPE", help="a YAML file, or a shipped recipe or folder"
    )
    parser.add_argument("--records", required=True, help="the folder that preprocess wrote")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="for the runs and their predictions")
    parser.add_argument("--split", default="val", metavar="NAME", help="the split to score (default: val)")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="report the mean of N seeds")
    parser.add_argument(
        "--protocol", choices=["2018", "2021", "coco"], default="2018", help="as for evaluate (default: 2018)"
    )
    add_allow_code(parser)
    add_overrides(parser, "units=128")
    parser.add_argument("--max-steps", type=int, metavar="N", help="cap each stage's updates, for a trial")


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.reproduce import reproduce

    print(*markdown_lines(call(reproduce, args)), sep="\n")
