"""Score captions or proposals against references, as the official programs do. No Java is needed.

examples:
  dvc-tf evaluate predictions.json --references val_1.json val_2.json
  dvc-tf evaluate true-events.json --references val.csv --protocol coco
  dvc-tf evaluate new.json --references val.csv --compare old.json
  dvc-tf evaluate predictions.json --references val.json --groups features --split-at 11
"""

import argparse
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dvc_tf.cli.labels import add_label_options, label_options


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


def _percent(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{100 * value:{sign}.4f}"


def _interval(bounds: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(_percent(bound, sign) for bound in bounds or ())


def _grid(rows: Iterable[Sequence[str]]) -> str:
    rows = [["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows
    )


def _score_grid(report: Mapping[str, Any]) -> str:
    columns = {f"tIoU {threshold}": scores for threshold, scores in report.get("by_tiou", {}).items()}
    columns["score"] = report["scores"]
    if "scores_on_predicted" in report:
        columns["predicted only"] = report["scores_on_predicted"]
    rows = [["", *columns], *([n, *(_percent(c.get(n)) for c in columns.values())] for n in report["scores"])]
    if "bootstrap" in report:
        for row in rows:
            row.append(_interval(report["bootstrap"]["intervals"].get(row[0])) if row[0] else "95% interval")
    return _grid(rows)


def _coverage(counts: Mapping[str, int]) -> str:
    line = "{predicted} of {videos} videos predicted; {missing} missing, {empty} empty, {extra} extra"
    rare = {
        "events": "events scored",
        "unlabelled": "left out as unlabelled",
        "excluded_trained": "left out as trained on",
        "capped": "cut to 1000 events",
        "erased_captions": "captions erased as not ASCII",
    }
    return line.format_map(counts) + "".join(
        f"; {counts[k]} {words}" for k, words in rare.items() if counts.get(k)
    )


def _sections(report: Mapping[str, Any]) -> Iterator[str]:
    title = f"Protocol: {report['protocol']}" + ("" if report["official"] else " (not official)")
    if report["average_over"] > 1:
        title += f". Mean of {report['average_over']} prediction sets, each scored separately"
    yield f"{title}. Scores are x100."
    yield _score_grid(report)
    notes = [f"Coverage: {_coverage(report['coverage'])}."]
    if "soda_c" in report and (dropped := report["coverage"]["videos"] - report["coverage"]["predicted"]):
        notes.append(
            f"SODA_c leaves out the {dropped} without predictions; the other scores count them as 0."
        )
    if shares := report.get("diversity"):
        notes.append(
            "Diversity: {distinct_sentences:.1%} of sentences are distinct; within a video, "
            "{repeated_sentences:.1%} of sentences and {repeated_4grams:.1%} of 4-grams repeat.".format_map(
                shares
            )
        )
    yield "\n".join(notes)
    if "paragraph" in report and "by_tiou" in report:
        yield f"Paragraphs: {_coverage(report['paragraph']['coverage'])}.\n{_score_grid(report['paragraph'])}"
    if groups := report.get("groups"):
        rows = [[name, str(g["videos"]), *map(_percent, g["scores"].values())] for name, g in groups.items()]
        yield _grid([["Group", "videos", *next(iter(groups.values()))["scores"]], *rows])
    if other := report.get("comparison"):
        rows = [["", "other", "difference", "95% interval", "p"]]
        for name, gap in other["scores"].items():
            cells = [
                _percent(gap["other"]),
                _percent(gap["difference"], "+"),
                _interval(gap["interval"], "+"),
            ]
            rows.append([name, *cells, f"{gap['p_value']:.3g}"])
        yield f"Compared with {other['file']}: {_coverage(other['coverage'])}.\n{_grid(rows)}"


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.evaluate import evaluate

    report = evaluate(
        args.predictions,
        args.references,
        protocol=args.protocol,
        paragraphs=args.paragraphs,
        proposals=args.proposals,
        unicode=args.unicode,
        scorers=args.scorers,
        exclude_trained=args.exclude_trained,
        groups=args.groups,
        split_at=args.split_at,
        bootstrap=args.bootstrap,
        compare=args.compare,
        seed=args.seed,
        **label_options(args),
    )
    print(json.dumps(report, indent=1, allow_nan=False) if args.json else "\n\n".join(_sections(report)))
