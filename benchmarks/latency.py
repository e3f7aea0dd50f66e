"""Inference against a release: warm REST requests, `caption` of one feature file, and `predict`. Linux only.

Both sides get the same weights, take turns, and must write the same captions.

The weights are untrained, so the work is set by hand: a 2-minute video gets 4 events, every sentence runs to
its greatest length, and DaS divides 4 x 20 rows. Real sentences are about half as long. The requests and
`predict` have the papers' sizes, and `caption` has the demo's small model.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.processes import Cost, Server, Sides, megabytes, python, served
from benchmarks.table import Comparison, Figure
from dvc_tf.serving.client import connect
from dvc_tf.timeline import Clip

# The recipe, its features' rows and width, and changes.
SYSTEMS: dict[str, tuple[str, int, int, dict[str, Any]]] = {
    "tsrm_cmg": ("paper/tsrm/cross-entropy", 240, 3072, {"selector.max_events": 4}),
    "das": ("das", 450, 500, {"features": {"stride": 2, "proposer_stride": 4}}),
    "small": ("demo", 240, 500, {"selector.min_score": 0}),
}
DURATION, PREDICTED_VIDEOS = 120.0, 16
Captions = list[tuple[float, float, str]]
Trial = Callable[[], tuple[Cost, Captions]]


class Side(NamedTuple):
    environment: dict[str, str]
    exports: dict[str, Path]


def _untrained_export(folder: str, recipe_name: str, rows: int, width: int, changes: dict[str, Any]) -> str:
    """The release has this function too, by the same name."""
    import dvc_tf
    from benchmarks import generated
    from dvc_tf import storage
    from dvc_tf.records.reader import Records
    from dvc_tf.records.vocabulary import END
    from dvc_tf.runs import catalog, run, weights
    from dvc_tf.runs.recipes import load_recipe
    from dvc_tf.runs.system import System
    from dvc_tf.training import start

    generated.write(f"{folder}/records", 64, rows, width)
    recipe, records = catalog.with_defaults(load_recipe(recipe_name, changes)), Records(f"{folder}/records")
    system, sources = System(recipe, records.vocabulary, width), start.choose_videos(recipe, records)[0]
    start.adapt(system, sources[0], set())
    arrays = weights.snapshot(system.variables)
    for path in arrays:
        if path.endswith("to_words/bias"):
            arrays[path][END] = -100
    weights.save_arrays(f"{folder}/run/weights.npz", arrays)
    system.vocabulary.save(storage.join(folder, "run", run.VOCABULARY_FILE))
    run.RunInfo(
        recipe=recipe,
        max_steps=None,
        records_fingerprint=records.manifest.fingerprint,
        init_fingerprint=None,
        feature_width=width,
        feature_origin=None,
        extent=start.measure(sources),
        enlarged_with=[],
        weights_file="weights.npz",
        finished_stages={name: {} for name in recipe.stages},
    ).save(f"{folder}/run")
    dvc_tf.export(f"{folder}/run", f"{folder}/model")
    return f"{folder}/model"


def _once(folder: Path, environment: dict[str, str], code: str) -> Path:
    """Run `code`, which fills `folder` and finds it in a variable of that name, unless that has been done."""
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as parent:
            python(environment, "-c", f"folder = {parent + '/draft'!r}\n{code}")
            os.rename(f"{parent}/draft", folder)
    return folder


def _prepare(work: Path, environments: list[dict[str, str]]) -> tuple[Path, list[Side]]:
    """The folder of the runs and records, and our side before the release's."""
    code = [Path(environment["PYTHONPATH"]) for environment in environments]
    sources = [[file.read_bytes() for file in sorted(folder.glob("dvc_tf/**/*.py"))] for folder in code]
    stamps = [hashlib.sha256(b"".join(files)).hexdigest()[:12] for files in sources]

    models = _once(
        work / f"models-{stamps[-1]}",
        environments[-1],
        f"from benchmarks import generated, latency\nfor name, system in {SYSTEMS!r}.items():\n"
        "    latency._untrained_export(f'{folder}/{name}', *system)\n"
        f"generated.write(f'{{folder}}/records', {PREDICTED_VIDEOS}, *{SYSTEMS['tsrm_cmg'][1:3]})",
    )
    sides = [Side(environments[-1], {name: models / name / "model" for name in SYSTEMS})]
    if len(environments) > 1:
        ours = _once(
            work / f"exports-{stamps[1]}-{stamps[0]}",
            environments[0],
            f"import dvc_tf\nfor name in {list(SYSTEMS)}:\n"
            f"    dvc_tf.export({str(models)!r} + f'/{{name}}/run', f'{{folder}}/{{name}}')",
        )
        sides.insert(0, Side(environments[0], {name: ours / name for name in SYSTEMS}))
    return models, sides


def _features(name: str) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(SYSTEMS[name][1:3], np.float32)


def _request(server: Server, clip: Clip) -> tuple[Cost, Captions]:
    with connect(server.urls[0]) as client:
        start, cpu = time.perf_counter(), server.cpu_seconds() + time.process_time()
        [events] = client.caption([clip])
        spent = time.perf_counter() - start, server.cpu_seconds() + time.process_time() - cpu
    return Cost(*spent, megabytes(server.pid, "VmHWM")), [(e.start, e.end, e.sentence) for e in events]


def _command(side: Side, *arguments: object) -> tuple[Cost, Captions]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "captions.json")
        cost, _ = python(side.environment, "-m", "dvc_tf", *arguments, "--out", out)
        videos = json.loads(out.read_text())["results"]
    return cost, [
        (*event["timestamp"], event["sentence"]) for name in sorted(videos) for event in videos[name]
    ]


def _rows(work: Path, models: Path, sides: list[Side]) -> Generator[tuple[str, list[Trial], int], None, None]:
    """Each row's name, a trial for each side, and how often to run them."""
    for name, system in (("tsrm_cmg", "TSRM+CMG"), ("das", "DaS")):
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(served(side.exports[name], side.environment)) for side in sides]
            trials: list[Trial] = [
                functools.partial(_request, server, Clip(_features(name), DURATION)) for server in servers
            ]
            for trial in trials:
                trial()
            yield f"Warm request, {system}", trials, 7
    np.save(work / "clip.npy", _features("small"))
    caption = "caption", work / "clip.npy", "--duration", DURATION, "--model"
    yield (
        "`caption`, an export",
        [functools.partial(_command, s, *caption, s.exports["small"]) for s in sides],
        3,
    )
    yield (
        "`caption`, a run",
        [functools.partial(_command, s, *caption, models / "small/run") for s in sides],
        3,
    )
    predict = "predict", models / "tsrm_cmg/run", "--records", models / "records", "--split", "train"
    yield (
        f"`predict`, {PREDICTED_VIDEOS} videos",
        [functools.partial(_command, s, *predict) for s in sides],
        1,
    )


def _same(first: Captions, second: Captions) -> bool:
    return [event[2] for event in first] == [event[2] for event in second] and np.allclose(
        [event[:2] for event in first], [event[:2] for event in second], atol=1e-3
    )


def _measure(name: str, trials: list[Trial], times: int) -> Comparison:
    turns = [[trial() for trial in trials] for _ in range(times)]
    expected = turns[0][-1][1]
    if wrong := [captions for turn in turns for _, captions in turn if not _same(captions, expected)]:
        sys.exit(f"{name}: the captions differ:\n{wrong[0]}\n{expected}")
    figures = [
        Figure(statistics.median(cost.seconds for cost, _ in own), max(cost.peak_mb for cost, _ in own))
        for own in zip(*turns, strict=True)
    ]
    return Comparison.of(name, figures)


def measure(work: Path, sides: Sides) -> Iterator[Comparison]:
    """`work` keeps the models."""
    with contextlib.closing(_rows(work, *_prepare(work, sides.present))) as rows:
        yield from itertools.starmap(_measure, rows)
