"""Inference against a release: warm REST requests, `caption` of one feature file, and `predict`. Linux only.

It prints {row: {"seconds", "release_seconds"}}, the medians of wall time; CPU time and peak memory go to
standard error. With --release both sides get the same weights, take turns, and must write the same captions.

The weights are untrained, so the work is set by hand: a 2-minute video gets 4 events, every sentence runs to
its greatest length, and DaS divides 4 x 20 rows. Real sentences are about half as long. The requests and
`predict` have the papers' sizes, and `caption` has the demo's small model.

    git archive --prefix=release/ 1ea5ded | tar x; python -m benchmarks.latency --release release --threads 2
"""

import argparse
import contextlib
import functools
import hashlib
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.processes import CHECKOUT, Cost, Server, installed, python, served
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
    from dvc_tf.recipes.recipes import load_recipe
    from dvc_tf.records.reader import Records
    from dvc_tf.system import catalog, run, weights
    from dvc_tf.system.system import System
    from dvc_tf.text.vocabulary import END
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


def _prepare(work: Path, release: Path | None, threads: int) -> tuple[Path, list[Side]]:
    """The folder of the runs and records, and our side before the release's."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
    shared = {**os.environ, **dict.fromkeys(names, str(threads)), "TF_CPP_MIN_LOG_LEVEL": "3"}
    shutil.rmtree(work / "code", ignore_errors=True)
    checkouts = [CHECKOUT, *([release] if release else [])]
    code = [installed(checkout, work / "code" / str(i)) for i, checkout in enumerate(checkouts)]
    environments = [{**shared, "PYTHONPATH": str(folder)} for folder in code]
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
    if release:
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
    return Cost(*spent, server.megabytes("VmHWM")), [(e.start, e.end, e.sentence) for e in events]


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
    for name in ("tsrm_cmg", "das"):
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(served(side.exports[name], side.environment)) for side in sides]
            trials: list[Trial] = [
                functools.partial(_request, server, Clip(_features(name), DURATION)) for server in servers
            ]
            for trial in trials:
                trial()
            yield f"request_{name}", trials, 7
    np.save(work / "clip.npy", _features("small"))
    caption = "caption", work / "clip.npy", "--duration", DURATION, "--model"
    yield "caption_export", [functools.partial(_command, s, *caption, s.exports["small"]) for s in sides], 3
    yield "caption_run", [functools.partial(_command, s, *caption, models / "small/run") for s in sides], 3
    predict = "predict", models / "tsrm_cmg/run", "--records", models / "records", "--split", "train"
    yield "predict", [functools.partial(_command, side, *predict) for side in sides], 1


def _same(first: Captions, second: Captions) -> bool:
    return [event[2] for event in first] == [event[2] for event in second] and np.allclose(
        [event[:2] for event in first], [event[:2] for event in second], atol=1e-3
    )


def _measure(name: str, trials: list[Trial], times: int) -> dict[str, float | None]:
    turns = [[trial() for trial in trials] for _ in range(times)]
    expected = turns[0][-1][1]
    if wrong := [captions for turn in turns for _, captions in turn if not _same(captions, expected)]:
        sys.exit(f"{name}: the captions differ:\n{wrong[0]}\n{expected}")
    seconds: dict[str, float | None] = {"seconds": None, "release_seconds": None}
    for key, results in zip(list(seconds), zip(*turns, strict=True), strict=False):
        wall, cpu, peak = zip(*(cost for cost, _ in results), strict=True)
        seconds[key] = round(statistics.median(wall), 3)
        detail = f"{min(wall):.2f} to {max(wall):.2f}; {statistics.median(cpu):.2f} CPU-s; {max(peak):.0f} MB"
        print(f"{name} {key}: {seconds[key]} ({detail})", file=sys.stderr)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="a checkout of the release")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keep the models here for the next call")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (args.work or Path(temporary)).absolute() / "latency"
        work.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(_rows(work, *_prepare(work, args.release, args.threads))) as rows:
            print(json.dumps({name: _measure(name, trials, times) for name, trials, times in rows}))


if __name__ == "__main__":
    main()
