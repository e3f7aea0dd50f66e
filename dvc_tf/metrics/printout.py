"""Scores as text for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

_COLUMNS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "METEOR", "CIDEr", "SODA_c", "F1")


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


def report_sections(report: Mapping[str, Any]) -> Iterator[str]:
    """The paragraphs and tables of what `evaluate` returns."""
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
            f"Diversity: {shares['distinct_sentences']:.1%} of sentences are distinct; within a video, "
            f"{shares['repeated_sentences']:.1%} of sentences and {shares['repeated_4grams']:.1%} "
            "of 4-grams repeat."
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
            theirs, difference = _percent(gap["other"]), _percent(gap["difference"], "+")
            rows.append([name, theirs, difference, _interval(gap["interval"], "+"), f"{gap['p_value']:.3g}"])
        yield f"Compared with {other['file']}: {_coverage(other['coverage'])}.\n{_grid(rows)}"


def markdown_lines(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """The table of what `reproduce` returns."""
    columns = [name for name in _COLUMNS if name in rows[0]["scores"]]
    yield f"| Recipe ({rows[0]['protocol']} protocol) | Events | {' | '.join(columns)} |"
    yield "|---" * (len(columns) + 2) + "|"
    for row in rows:
        scores = " | ".join(f"{100 * row['scores'][name]:.2f}" for name in columns)
        yield f"| {row['recipe']} | {row['events']} | {scores} |"
