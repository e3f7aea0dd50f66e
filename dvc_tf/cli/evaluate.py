"""Score captions or proposals against references, as the official programs do. No Java is needed.

examples:
  dvc-tf evaluate predictions.json --references val_1.json val_2.json
  dvc-tf evaluate true-events.json --references val.csv --protocol coco
  dvc-tf evaluate new.json --references val.csv --compare old.json
  dvc-tf evaluate predictions.json --references val.json --groups features --split-at 11
"""

import argparse
import json
from typing import Any

from dvc_tf.cli.call import call
from dvc_tf.cli.labels import add_label_options
from dvc_tf.metrics.printout import report_sections


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("predictions", metavar="PREDICTIONS", help="a submission, or a file of proposals")
    add("--references", metavar="FILE", **several, help="annotation files, or RECORDS#SPLIT")
    add(
        "--protocol",
        choices=("2018", "2021", "coco"),
        default="2018",
        help="the evaluator to equal (default: 2018); coco scores true events against all their sentences",
    )
    add("--json", action="store_true", help="print one JSON object, with scores as fractions")
    add("--paragraphs", metavar="FILE", **several, help="references for paragraph scores")
    add("--proposals", action="store_true", help="score the segments alone: AR@N, AUC, precision and recall")
    add("--unicode", action="store_true", help="keep text outside ASCII (not official)")
    add("--exclude-trained", action="store_true", help="leave out videos that the model was trained on")
    add("--groups", metavar="PATH", help="a label or number for each video, or a folder from extract")
    add("--split-at", metavar="X", type=float, **several, help="where to cut the numbers (default: median)")
    add(
        "--bootstrap",
        metavar="N",
        type=int,
        nargs="?",
        const=1000,
        default=0,
        help="give 95%% intervals from N resamples of the videos (1000 if N is left out)",
    )
    add("--compare", metavar="FILE", help="test the difference from these other predictions")
    add("--seed", type=int, default=0, help="of the resampling (default: 0)")
    add(
        "--scorers",
        choices=("builtin", "pycocoevalcap"),
        default="builtin",
        help="pycocoevalcap runs the original programs, which need Java (default: builtin)",
    )
    add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.evaluate import evaluate

    report = call(evaluate, args)
    print(
        json.dumps(report, indent=1, allow_nan=False) if args.json else "\n\n".join(report_sections(report))
    )
