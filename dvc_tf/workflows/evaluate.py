"""Score a file of predictions against reference files."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.formats.groups import read_groups
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.predictions import Predictions, read_predictions
from dvc_tf.formats.references import read_paragraphs, read_reference_sets, renamed
from dvc_tf.metrics.average_recall import average_recall
from dvc_tf.metrics.bootstrap import Table, intervals, paired_comparison
from dvc_tf.metrics.coco import CocoTable, coco_items, coco_scores
from dvc_tf.metrics.coverage import coverage, erased_captions, warn_if_apart
from dvc_tf.metrics.dense import PROTOCOLS, dense_table
from dvc_tf.metrics.detection import Videos, detection_table, scored_videos
from dvc_tf.metrics.diversity import diversity
from dvc_tf.metrics.java import JavaScorers
from dvc_tf.metrics.paragraph import paragraph_scores
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.table import ScoreTable, mean_scores, mean_table
from dvc_tf.storage import PathLike, Paths, as_paths

FORMAT_VERSION = 1
MAX_RESAMPLES = 100_000


def _align(
    paths: Sequence[str], systems: Sequence[Predictions], truths: Sequence[Videos], exclude_trained: bool
) -> tuple[list[Predictions], list[Videos], int]:
    """Give each video one id in all files. Take out those that a system was trained on, and count them."""
    known: dict[str, Any] = {}
    aligned = []
    for truth in truths:
        aligned.append(renamed(truth, known))
        known.update(aligned[-1])
    trained: set[str] = set()
    for path, system in zip(paths, systems, strict=True):
        own = match_ids(known, system.trained_on)
        if own and not exclude_trained:
            raise DvcError(
                f"{path}: the model was trained on {len(own)} of the {len(known)} reference videos, "
                f"such as {next(iter(own))!r}; score it on held-out videos, "
                "or pass --exclude-trained to leave these out"
            )
        trained.update(own)
        if len(trained) == len(known):
            raise DvcError(f"{path}: all {len(known)} reference videos were trained on; none is left")
    systems = [dataclasses.replace(s, sets=[renamed(v, known, trained) for v in s.sets]) for s in systems]
    return systems, [renamed(truth, known, trained) for truth in aligned], len(trained)


@contextlib.contextmanager
def _about(path: str) -> Iterator[None]:
    try:
        yield
    except DvcError as error:
        raise DvcError(f"{path}: {error}") from error


def _table(system: Predictions, references: Sequence[Videos], protocol: str, scorers: Scorers) -> ScoreTable:
    if not system.has_sentences:
        return detection_table(system.sets[0], references)
    return mean_table([dense_table(videos, references, protocol, scorers) for videos in system.sets])


def _timed_scores(
    table: ScoreTable, first: Videos, references: Sequence[Videos], names: Sequence[str]
) -> dict:
    report: dict[str, Any] = {"scores": table.scores(), "by_tiou": table.by_tiou()}
    predicted = np.array([bool(first.get(video)) for video in table.videos])
    if predicted.any() and not predicted.all():
        report["scores_on_predicted"] = table.scores(predicted)
    if table.soda is None:
        report["scores"] |= average_recall(first, references)
    else:
        counts = np.isfinite(table.soda[:, :, 0]).sum(axis=0).tolist()
        by_reference = [
            {"file": n, "videos": counts[k], **table.soda_parts([k])} for k, n in enumerate(names)
        ]
        report["soda_c"] = {**table.soda_parts(range(len(names))), "by_reference": by_reference}
    return report


def _luck(
    tables: Sequence[Table], paths: Sequence[str], covered: Sequence[dict], bootstrap: int, seed: int
) -> dict[str, Any]:
    """The first table's intervals, if asked for, and its comparison with the second, if there is one."""
    report: dict[str, Any] = {}
    if bootstrap:
        bounds = intervals(tables[0], bootstrap, seed)
        report["bootstrap"] = {"resamples": bootstrap, "seed": seed, "intervals": bounds}
    if len(tables) > 1:
        if unshared := set(tables[0].videos) ^ set(tables[1].videos):
            raise DvcError(f"only one of {' and '.join(paths)} has captions for video {min(unshared)}")
        draws = bootstrap or 1000
        report["comparison"] = {
            "file": paths[1],
            "resamples": draws,
            "seed": seed,
            "coverage": covered[1],
            "scores": paired_comparison(tables[0], tables[1], draws, seed),
        }
    return report


def evaluate(
    predictions: PathLike,
    references: Paths = (),
    *,
    protocol: str = "2018",
    paragraphs: Paths = (),
    proposals: bool = False,
    unicode: bool = False,
    scorers: str = "builtin",
    exclude_trained: bool = False,
    groups: PathLike | None = None,
    split_at: Sequence[float] = (),
    bootstrap: int = 0,
    compare: PathLike | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> dict[str, Any]:
    """Return the object that `dvc-tf evaluate --json` prints. Scores are fractions.

    Args:
        predictions: A submission, or a file of proposals.
        references: Annotation files, or "RECORDS#SPLIT". The protocol pools their events.
        protocol: "2018" or "2021"; or "coco" for captions of true events, each against all the
            sentences of its span, as one corpus.
        paragraphs: References for paragraph scores: one text a video, or annotation files.
        proposals: Score the segments alone. JSON without sentences needs no such hint.
        unicode: Keep text outside ASCII. The result is marked as not official.
        scorers: "builtin", or "pycocoevalcap" for the original programs, which need Java.
        exclude_trained: Leave out the videos that the model was trained on, instead of refusing.
        groups: A label or number for each video, or a folder from `extract`, to score groups apart.
        split_at: Where to cut the numbers of `groups`. The default is their median.
        bootstrap: How many resamples of the videos to draw for 95% intervals.
        compare: Other predictions, for a paired bootstrap test (1,000 resamples unless `bootstrap` is set).
        seed: Of the resampling.
        columns: A table's own names for some of video, start, end, sentence and score.
        fps: The rate of labels whose times are frames or timecodes.
    """
    protocol, reference_names, paragraph_names = str(protocol), as_paths(references), as_paths(paragraphs)
    coco = protocol == "coco"
    if not coco and protocol not in PROTOCOLS:
        raise DvcError(f"unknown protocol {protocol!r}; choose {' or '.join(PROTOCOLS)}, or coco")
    if coco and (not reference_names or paragraph_names or groups or proposals):
        raise DvcError(
            "--protocol coco scores --references as one corpus, with no --paragraphs, --proposals or --groups"
        )
    if coco and scorers != "builtin" and (bootstrap or compare):
        raise DvcError("with --protocol coco, --bootstrap and --compare work only with the built-in scorers")
    if scorers not in ("builtin", "pycocoevalcap"):
        raise DvcError(f"no scorers {scorers!r}; choose builtin or pycocoevalcap")
    if unicode and scorers != "builtin":
        raise DvcError("--unicode works only with the built-in scorers")
    if not reference_names and not paragraph_names:
        raise DvcError("give --references, --paragraphs or both")
    if not reference_names and (groups or bootstrap or compare):
        raise DvcError("--groups, --bootstrap and --compare need --references")
    if split_at and not groups:
        raise DvcError("--split-at needs --groups")
    if bootstrap != 0 and bootstrap < 100:
        raise DvcError("--bootstrap needs at least 100 resamples")
    if bootstrap > MAX_RESAMPLES:
        raise DvcError(f"--bootstrap is beyond the limit of {MAX_RESAMPLES:,} resamples")
    if seed < 0:
        raise DvcError("--seed cannot be negative")

    paths = as_paths([predictions, compare] if compare else predictions)
    systems = [read_predictions(path, proposals, columns=columns, fps=fps) for path in paths]
    hints = {"columns": columns, "fps": fps, "durations": systems[0].durations}
    has_sentences = systems[0].has_sentences
    if systems[-1].has_sentences != has_sentences:
        raise DvcError(
            f"only one of {' and '.join(paths)} has sentences; pass --proposals to compare their segments"
        )
    if paragraph_names and not has_sentences:
        raise DvcError(f"{paths[0]}: paragraph scores need sentences")
    if coco and not has_sentences:
        raise DvcError(f"{paths[0]}: the coco protocol needs sentences")
    keeps_scripts = unicode or (coco and scorers == "builtin")
    read = [(name, videos) for name in reference_names for videos in read_reference_sets(name, **hints)]
    reference_names = [name for name, _ in read]
    truths = [*(videos for _, videos in read), *(read_paragraphs(name, **hints) for name in paragraph_names)]
    systems, aligned, excluded = _align(paths, systems, truths, exclude_trained)
    timed, untimed = aligned[: len(reference_names)], aligned[len(reference_names) :]
    system, covered = systems[0], []
    for path, each in zip(paths, systems, strict=True):
        with _about(path):
            lacking = "are left out" if coco else "score 0"
            covered.append(coverage(each.sets[0], timed or untimed, path, bool(timed) and not coco, lacking))
        covered[-1]["excluded_trained"] = excluded
        if has_sentences and not keeps_scripts:
            covered[-1]["erased_captions"] = erased_captions(each.sets, path)
    if has_sentences and not keeps_scripts:
        for path, truth in zip(reference_names + paragraph_names, aligned, strict=True):
            covered[0]["erased_captions"] += erased_captions([truth], path)
    videos = scored_videos(system.sets[0], timed or untimed)
    members = read_groups(groups, videos, split_at) if groups else {}

    unicode = unicode and has_sentences and not coco
    kind = protocol if timed else "paragraph"
    if not has_sentences:
        kind = "proposals"
    report: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "protocol": f"{kind}+unicode" if unicode else kind,
        "official": not unicode,
        "scorers": scorers,
        "average_over": len(system.sets) if has_sentences else 1,
        "coverage": covered[0],
    }
    if has_sentences:
        report["diversity"] = mean_scores(
            [diversity({v: each.get(v, ()) for v in videos}) for each in system.sets]
        )
    with contextlib.closing(Scorers(keeps_scripts) if scorers == "builtin" else JavaScorers()) as engine:
        if coco:
            corpora = []
            for path, each, counts in zip(paths, systems, covered, strict=True):
                with _about(path):
                    corpora.append([coco_items(own, timed) for own in each.sets])
                counts["events"] = len(corpora[-1][0])
            report["scores"] = mean_scores([coco_scores(items, engine) for items in corpora[0]])
            sums = [CocoTable(each.sets, timed) for each in systems if bootstrap or compare]
            return report | _luck(sums, paths, covered, bootstrap, seed)
        if untimed:
            with _about(f"{paths[0]} against {', '.join(paragraph_names)}"):
                report["paragraph"] = {
                    "scores": mean_scores([paragraph_scores(each, untimed, engine) for each in system.sets]),
                    "coverage": coverage(system.sets[0], untimed, warn_of=None, capped=False),
                }
        if not timed:
            return report | {"scores": report["paragraph"]["scores"]}
        tables = []
        for path, each in zip(paths, systems, strict=True):
            with _about(path):
                tables.append(_table(each, timed, protocol, engine))
            warn_if_apart(tables[-1], each.sets[0], timed, path)

    table = tables[0]
    with _about(paths[0]):
        report |= _timed_scores(table, system.sets[0], timed, reference_names)
    if members:
        report["groups"] = {
            name: {"videos": len(own), "scores": table.scores(np.isin(table.videos, own))}
            for name, own in members.items()
        }
    return report | _luck(tables, paths, covered, bootstrap, seed)
