"""The table of docs/speed.md."""

from collections.abc import Mapping
from typing import NamedTuple


class Figure(NamedTuple):
    seconds: float
    peak_mb: float


class Row(NamedTuple):
    work: str
    ours: Figure
    peer: str = ""
    theirs: Figure | None = None


def _cells(row: Row) -> list[str]:
    if row.theirs is None:
        return [f"{row.ours.seconds:.3g}", ""]
    ours, theirs = row.ours.seconds, row.theirs.seconds
    return [f"{ours:.3g} / {theirs:.3g}", f"**{theirs / ours:.2f}**"]


def markdown(by_threads: Mapping[int, list[Row]]) -> str:
    """A line for each row. The memory is the most over the thread counts."""
    head = ["Work", "Peer"]
    for threads in by_threads:
        unit = "thread" if threads == 1 else "threads"
        head += [f"Seconds on {threads} {unit}, ours / peer's", "Times as fast"]
    lines = [[*head, "Peak MB, ours / peer's"]]
    for rows in zip(*by_threads.values(), strict=True):
        sides = [row.ours for row in rows], [row.theirs for row in rows if row.theirs]
        peaks = " / ".join(f"{max(figure.peak_mb for figure in side):,.0f}" for side in sides if side)
        lines.append([rows[0].work, rows[0].peer, *(cell for row in rows for cell in _cells(row)), peaks])
    text = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([text[0], "|---" * len(lines[0]) + "|", *text[1:]])
