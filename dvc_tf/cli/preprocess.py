"""Turn features and annotations into the records that `train` and `predict` read.

Other flags, such as --runner, go to Beam.

example:
  dvc-tf preprocess --features features --split train=train.json --split val=val.json --out records
"""

import argparse
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dvc_tf.cli.labels import add_label_options, label_options
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.layouts import FEATURE_FORMATS

if TYPE_CHECKING:
    from dvc_tf.records.manifest import Manifest, SplitInfo

PASSES_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--features",
        required=True,
        action="append",
        metavar="PATH",
        help=f"a file or folder of features ({', '.join(FEATURE_FORMATS)}); may be repeated",
    )
    add("--join-features", action="store_true", help="put the rows of each --features side by side")
    add(
        "--split",
        required=True,
        action="append",
        metavar="NAME=FILE[,FILE]",
        help="a split and its annotations; NAME alone takes the videos that no other split names",
    )
    add("--out", required=True, metavar="RECORDS", help="the folder to write")
    add("--proposals", action="append", metavar="FILE", help="proposals to store; may be repeated")
    add(
        "--text-rules",
        default="unicode",
        choices=["unicode", "das", "tsrm"],
        help="how captions become tokens (default: unicode, which keeps digits and every script)",
    )
    add("--row-rate", type=float, metavar="N", help="feature rows a second, where nothing gives a duration")
    add(
        "--hold-out",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="the share of train that becomes val when there is no val split (default: 0.1)",
    )
    add(
        "--skip-bad", action="store_true", help="leave out videos with missing or bad features, and list them"
    )
    add_label_options(parser)


def _splits(arguments: list[str]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for argument in arguments:
        name, equals, paths = argument.partition("=")
        if (equals and not paths) or (not equals and ("." in name or "/" in name)):
            raise DvcError(f"--split {argument}: expected NAME=FILE, as in train=captions.csv")
        files = [paths] if os.path.exists(paths) else [path for path in paths.split(",") if path]
        splits.setdefault(name, []).extend(files)
    return splits


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _facts(split: "SplitInfo") -> Iterator[str]:
    yield _count(split.videos, "video")
    yield _count(split.events, "event") if split.events else "unlabelled"
    if split.other_sentences:
        yield _count(split.events + split.other_sentences, "sentence")
    if split.proposals:
        yield _count(split.proposals, "proposal")
    if split.held_out_from:
        yield f"held out from {split.held_out_from}"
    if split.labels:
        yield split.labels
    elif split.by_model:
        yield f"{split.by_model:,} model-labelled"
    if split.by_person:
        yield f"{split.by_person:,} labelled by a person"
    if split.checked:
        yield f"{split.checked:,} checked"


def _report(out: str, manifest: "Manifest") -> str:
    from dvc_tf.formats.repair import REPAIRS
    from dvc_tf.records.vocabulary import MARKERS

    lines = [
        f"{out}: features of width {manifest.feature_width}, "
        f"{manifest.vocabulary_size - len(MARKERS):,} words ({manifest.text_rules} rules)"
    ]
    for name, split in manifest.splits.items():
        lines.append(f"{name}: {', '.join(_facts(split))}")
        lines += [
            f"  {split.repairs[kind]:,} {text}" for kind, text in REPAIRS.items() if kind in split.repairs
        ]
        if split.skipped:
            lines.append(f"  {_count(len(split.skipped), 'video')} skipped; manifest.json gives each cause")
    return "\n".join(lines)


def run(args: argparse.Namespace) -> None:
    splits = _splits(args.split)
    from dvc_tf.workflows.preprocess import preprocess

    manifest = preprocess(
        args.features,
        splits,
        args.out,
        proposals=args.proposals,
        text_rules=args.text_rules,
        row_rate=args.row_rate,
        hold_out=args.hold_out,
        skip_bad=args.skip_bad,
        join_features=args.join_features,
        beam_args=args.beam_args,
        **label_options(args),
    )
    print(_report(args.out, manifest))
