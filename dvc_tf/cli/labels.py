"""The options of every command that reads labels."""

import argparse
from fractions import Fraction
from typing import Any


def _columns(text: str) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in text.split(","):
        column, equals, name = pair.partition("=")
        if equals:
            columns[column.strip().lower()] = name.strip()
        elif columns:  # A comma in a name
            columns[next(reversed(columns))] += f",{pair}"
        else:
            raise argparse.ArgumentTypeError("expected pairs such as start=From,end=To,sentence=Note")
    return columns


def _rate(text: str) -> float:
    try:
        return float(Fraction(text)) if "/" in text else float(text.replace(",", "."))
    except (ValueError, ArithmeticError):
        raise argparse.ArgumentTypeError("expected a rate such as 25, 29.97 or 30000/1001") from None


def add_label_options(parser: argparse.ArgumentParser) -> None:
    """Add --columns and --fps, under a list of the formats."""
    from dvc_tf.formats.annotations import known_layouts

    add = parser.add_argument_group("labels", f"Labels can be:{known_layouts()}").add_argument
    add(
        "--columns",
        type=_columns,
        metavar="start=NAME,...",
        help="a table's own names for video, start, end, sentence, score or duration",
    )
    add(
        "--fps",
        type=_rate,
        metavar="RATE",
        help="the frame rate of labels whose times are frames or timecodes",
    )


def label_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for a workflow or a reader."""
    return {"columns": args.columns, "fps": args.fps}
