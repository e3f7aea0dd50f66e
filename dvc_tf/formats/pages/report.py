"""The report of a training run, as one HTML page with no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2

WIDTH, HEIGHT = 400, 150

_templates = jinja2.Environment(loader=jinja2.PackageLoader("dvc_tf", ""), autoescape=True)


class Chart(NamedTuple):
    title: str
    curves: Mapping[str, Sequence[tuple[float, float]]]
    """Each curve's (epoch, value) points. None is empty."""
    kept: float | None


class Sample(NamedTuple):
    video: str
    start: float
    end: float
    sentence: str
    nearest: str
    references: Sequence[str]


@dataclass
class Report:
    name: str
    verdict: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What is wrong, and what to do about it."""
    tables: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    """Title, row and metric to a fraction."""
    fixed_sentence: str = ""
    stages: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


def _drawing(chart: Chart) -> dict[str, Any]:
    epochs, values = zip(*(point for points in chart.curves.values() for point in points), strict=True)
    first, last, low, high = min(epochs), max(epochs), min(values), max(values)

    def across(epoch: float) -> float:
        return round(WIDTH * (epoch - first) / (last - first or 1), 1)

    lines = {
        name: [(across(x), round(HEIGHT * (high - y) / (high - low or 1), 1)) for x, y in points]
        for name, points in chart.curves.items()
    }
    kept = across(chart.kept) if chart.kept and first <= chart.kept <= last else None
    return {"title": chart.title, "lines": lines, "kept": kept, "x": (first, last), "y": (low, high)}


def report_page(report: Report) -> str:
    return _templates.get_template("formats/pages/report.html").render(
        report=report, drawings=[*map(_drawing, report.charts)], width=WIDTH, height=HEIGHT
    )
