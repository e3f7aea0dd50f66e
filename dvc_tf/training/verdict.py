"""Judges a finished run against the floors, and says what to do where it falls short."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from dvc_tf.formats.pages.report import Chart, Report, Sample
from dvc_tf.media.encoders import is_weaker
from dvc_tf.metrics.coco import Item, coco_scores
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.runs.run import RunInfo
from dvc_tf.training.batches import Source
from dvc_tf.training.floors import Floors, true_spans
from dvc_tf.training.history import HEADLINES, Figures, describe, history_path, read_history
from dvc_tf.training.known_events import known_events
from dvc_tf.training.validation import Validation, distinct, spread

MAX_VIDEOS, MAX_KNOWN_EVENTS = 200, 5000
SAMPLES, SHOWN_REFERENCES = 12, 4
MARGIN = 1.05
"""A score counts as better than a floor from this many times the floor."""
OVERFITTED, FEW_EVENTS = 1.1, 100
FEW_TO_TRAIN_ON = 1000
"""With fewer events, a model can beat every floor and still be worse than no training."""
MODEL, FIXED, NEAREST = "this model", "a fixed sentence", "the nearest training events"
SHUFFLED, EQUAL_PARTS = "shuffled features", "equal parts"
BETTER_FEATURES = "Another encoder may help: extract the features with --encoder best."
ADAPT = (
    "With the videos at hand and labels in English, `dvc-tf adapt LABELS --videos PATH --out MODEL` starts "
    "from a pretrained model, and needs far fewer labels."
)
REMEDIES = {
    FIXED: "Label more videos.",
    NEAREST: "Give events more sentences or label more videos. If labels repeat, use the recipe closed-set.",
    SHUFFLED: "It hardly uses the pictures: check that labels and videos match.",
    EQUAL_PARTS: "Label more videos, check the labels' times, or give your own to `caption --events`.",
}


def _add_stage(report: Report, name: str, job: str, kept: Figures, history: Sequence[Figures]) -> None:
    def curve(key: str, scale: float = 1) -> list[tuple[float, float]]:
        return [(figures["epoch"], scale * figures[key]) for figures in history if key in figures]

    epoch, losses = kept.get("epoch", history[-1]["epoch"]), curve("val_loss")
    scores = f" (validation: {describe(kept)})" if describe(kept) else ""
    report.stages.append(f"Stage {name} kept epoch {epoch:g} of {history[-1]['epoch']}{scores}.")
    charts = {"loss": {"training": curve("loss") if job != "scst" else [], "validation": losses}}
    charts |= {metric: {"validation": curve(f"val_{metric}", 100)} for metric in HEADLINES}
    charts["reward"] = {"training": curve("reward")}
    for title, curves in charts.items():
        if any(len(points) > 1 for points in curves.values()):
            report.charts.append(Chart(f"{name}: {title}", {k: v for k, v in curves.items() if v}, epoch))
    if losses and job != "scst":
        best, least = min(losses, key=lambda point: point[1])
        if best < epoch and kept.get("loss", 0) > OVERFITTED * least > 0:
            report.advice.append(
                f"Stage {name} memorised its videos: the validation loss was {least:.2f} at epoch {best}, "
                f"and {kept['loss']:.2f} at the epoch kept. Try --set stages.{name}.keep=least_loss."
            )


def add_scores(report: Report, title: str, metric: str, rows: dict[str, Figures]) -> list[str]:
    """A table, its line in the verdict, and a remedy for each unbeaten floor. Returns those floors."""
    report.tables[title] = rows
    own, floors = rows[MODEL][metric], {name: row[metric] for name, row in rows.items() if name != MODEL}
    listed = ", ".join(f"{name} {100 * value:.1f}" for name, value in floors.items())
    report.verdict.append(f"{title}: {metric} {100 * own:.1f}, against {listed}.")
    unbeaten = [name for name, value in floors.items() if own <= MARGIN * value]
    report.advice += [f"The model is no better than {name}. {REMEDIES[name]}" for name in unbeaten]
    return unbeaten


def other_ways(origin: dict[str, Any] | None, unbeaten: Sequence[str], events: int) -> list[str]:
    """Advice that needs the videos, which a user is known to have only if `extract` made the features."""
    if origin is None:
        return []
    advice = []
    if is_weaker(origin.get("encoder")) and (FIXED in unbeaten or SHUFFLED in unbeaten):
        advice.append(BETTER_FEATURES)
    is_demo = origin.get("encoder") == "pixels"
    if unbeaten or (events < FEW_TO_TRAIN_ON and not is_demo):
        advice.append(ADAPT)
    return advice


def _add_floors(report: Report, validation: Validation, floors: Floors) -> list[str]:
    """Returns the floors that the model does not beat."""
    system, positions = validation.system, spread(validation.source.positions, MAX_VIDEOS)
    said = validation.caption("captioner", system.recipe.decoding, validation.videos(positions))
    nearest = {r.video_id: floors.nearest(r, true_spans(r)) for r in validation.videos(positions)}
    items, report.fixed_sentence = validation.items(said), floors.fixed_sentence()
    fixed: list[Item] = [[report.fixed_sentence, *item[1:]] for item in items]
    rows = {MODEL: items, FIXED: fixed, NEAREST: validation.items(nearest)}
    if len(positions) > 1:
        half = len(positions) // 2
        pairs = zip(*map(validation.videos, (positions, positions[half:] + positions[:half])), strict=True)
        shuffled = (dataclasses.replace(own, features=other.features) for own, other in pairs)
        rows[SHUFFLED] = validation.items(validation.caption("captioner", system.recipe.decoding, shuffled))
    table = {}
    for name, own in rows.items():
        scores = coco_scores(own, meteor=False)
        table[name] = {metric: scores[metric] for metric in ("CIDEr", "Bleu_4", "ROUGE_L")}
        table[name]["Distinct"] = distinct(own)
    unbeaten = add_scores(report, f"Sentences for {len(items):,} true validation events", "CIDEr", table)

    if system.proposer:
        found = {
            MODEL: validation.find("selector", validation.videos(positions)),
            EQUAL_PARTS: {video: floors.equal_parts(validation.labels[video].duration) for video in said},
        }
        scored = {name: detection_scores(own, validation.references_of(said)) for name, own in found.items()}
        table = {name: {m: own[m] for m in ("F1", "Precision", "Recall")} for name, own in scored.items()}
        unbeaten += add_scores(report, f"Events found in {len(said):,} validation videos", "F1", table)

    report.verdict.append(
        "The model does not beat every floor." if unbeaten else "The model beats every floor."
    )
    if len(items) < FEW_EVENTS:
        report.verdict.append(f"With under {FEW_EVENTS} validation events, much of this can be luck.")
    places = [(video, event) for video, events in said.items() for event in events]
    for i in spread(range(len(items)), SAMPLES):
        (video, event), (sentence, *references) = places[i], items[i]
        shown = references[:SHOWN_REFERENCES]
        report.samples.append(Sample(video, event.start, event.end, sentence, rows[NEAREST][i][0], shown))
    return unbeaten


def judge(folder: str, info: RunInfo, sources: Sequence[Source], validation: Validation | None) -> Report:
    """The report of the run in `folder`, which was trained on `sources`."""
    report = Report(os.path.basename(os.path.abspath(folder)))
    unbeaten = []
    if validation:
        unbeaten = _add_floors(report, validation, Floors(known_events(sources, most=MAX_KNOWN_EVENTS)))
    else:
        report.verdict.append("The model was not judged, since no labelled video was left for validation.")
    events = sum(source.split.info.events for source in sources)
    report.advice += other_ways(info.feature_origin, unbeaten, events)
    if info.max_steps:
        report.verdict.append(f"This was a trial, with --max-steps {info.max_steps}.")
    for name, kept in info.finished_stages.items():
        if history := read_history(history_path(folder, name)):
            _add_stage(report, name, info.recipe.stages[name].job, kept, history)
    return report
