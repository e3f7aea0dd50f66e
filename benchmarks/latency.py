"""Inference: warm REST requests, `caption` of one feature file, and `predict`. Linux only.

The weights are untrained, so the work is set by hand: a 2-minute video gets 4 events, every sentence runs to
its greatest length, and DaS divides 4 x 20 rows. Real sentences are about half as long. The requests and
`predict` have the papers' sizes, and `caption` has the demo's small model.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import generated, processes
from benchmarks.table import Figure, Row
from dvc_tf.serving.client import connect
from dvc_tf.timeline import Clip

# The recipe, its features' rows and width, and changes.
SYSTEMS: dict[str, tuple[str, int, int, dict[str, Any]]] = {
    "tsrm_cmg": ("paper/tsrm/cross-entropy", 240, 3072, {"selector.max_events": 4}),
    "das": ("das", 450, 500, {"features": {"stride": 2, "proposer_stride": 4}}),
    "small": ("demo", 240, 500, {"selector.min_score": 0}),
}
DURATION, PREDICTED_VIDEOS, CLIENTS = 120.0, 16, 8


def _untrained_export(folder: str, recipe_name: str, rows: int, width: int, changes: dict[str, Any]) -> None:
    import dvc_tf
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


def _features(name: str) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(SYSTEMS[name][1:3], np.float32)


def write_inputs(folder: str) -> None:
    """Each system's run and export, the records for `predict`, and the features for `caption`."""
    for name, system in SYSTEMS.items():
        _untrained_export(f"{folder}/{name}", *system)
    generated.write(f"{folder}/records", PREDICTED_VIDEOS, *SYSTEMS["tsrm_cmg"][1:3])
    np.save(f"{folder}/clip.npy", _features("small"))


def _requests(model: Path, clip: Clip, environment: dict[str, str]) -> Figure:
    with processes.served(model, environment) as server:
        seconds = []
        for _ in range(1 + 7):
            with connect(server.urls[0]) as client:
                start = time.perf_counter()
                client.caption([clip])
                seconds.append(time.perf_counter() - start)
        return Figure(statistics.median(seconds[1:]), processes.megabytes(server.pid, "VmHWM"))


def crowd(model: Path, environment: dict[str, str], rounds: int = 3) -> Figure:
    """The server's CPU-seconds for one request of DaS, while CLIENTS clients each send several."""
    clips = [Clip(np.roll(_features("das"), 50 * i, 0), DURATION) for i in range(CLIENTS)]
    with processes.served(model, environment) as server, connect(server.urls[0], timeout=600) as client:
        start = processes.cpu_seconds(server.pid)
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda clip: [client.caption([clip]) for _ in range(rounds)], clips))
        seconds = (processes.cpu_seconds(server.pid) - start) / (CLIENTS * rounds)
        return Figure(seconds, processes.megabytes(server.pid, "VmHWM"))


def _command(times: int, environment: dict[str, str], *arguments: object) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            processes.dvc_tf(*arguments, "--out", f"{folder}/{n}.json", env=environment) for n in range(times)
        ]
    return Figure(statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs))


def measure(folder: Path, threads: int) -> Iterator[Row]:
    """The first call fills `folder`."""
    environment = processes.on_threads(threads)
    if not folder.exists():  # In another process, as this one's memory would count in its children's peak.
        write = f"from benchmarks import latency; latency.write_inputs({str(folder)!r})"
        processes.run(sys.executable, "-c", write, env=environment)
    for name, system in (("tsrm_cmg", "TSRM+CMG"), ("das", "DaS")):
        clip = Clip(_features(name), DURATION)
        yield Row(f"Warm request, {system}", _requests(folder / name / "model", clip, environment))
    yield Row(f"CPU time of a DaS request, {CLIENTS} clients", crowd(folder / "das/model", environment))
    caption = "caption", folder / "clip.npy", "--duration", DURATION, "--model"
    yield Row("`caption`, an export", _command(3, environment, *caption, folder / "small/model"))
    yield Row("`caption`, a run", _command(3, environment, *caption, folder / "small/run"))
    predict = "predict", folder / "tsrm_cmg/run", "--records", folder / "records", "--split", "train"
    yield Row(f"`predict`, {PREDICTED_VIDEOS} videos", _command(1, environment, *predict))
