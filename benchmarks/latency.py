"""A warm REST request for a 2-minute video, to each system at the paper's size, on the embedded server.

The weights are untrained, so the work is set by hand: both systems caption 4 events, every sentence runs to
its greatest length, and DaS divides 4 x 20 distinct rows. Real sentences are about half as long.
"""

import json
import tempfile
from typing import Any

import numpy as np

from benchmarks import generated, timing

# The recipe, its features' rows and width, and changes.
SYSTEMS: dict[str, tuple[str, int, int, dict[str, Any]]] = {
    "tsrm_cmg": ("paper/tsrm/cross-entropy", 240, 3072, {"selector.max_events": 4}),
    "das": ("das", 450, 500, {"features": {"stride": 2, "proposer_stride": 4}}),
}


def _untrained_export(folder: str, recipe_name: str, rows: int, width: int, changes: dict[str, Any]) -> str:
    import dvc_tf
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


def _latency(name: str, requests: int) -> dict[str, Any]:
    from dvc_tf.serving.client import connect
    from dvc_tf.serving.embedded import running_server
    from dvc_tf.timeline import Clip

    _, rows, width, _ = SYSTEMS[name]
    clip = Clip(np.random.default_rng(0).standard_normal((rows, width), np.float32), generated.DURATION)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(_untrained_export(folder, *SYSTEMS[name])) as url,
    ):
        client = connect(url)
        events = len(client.caption([clip])[0])
        wall, cpu = timing.repeat(lambda: client.caption([clip]), requests)
    seconds = {**timing.spread(wall), "p95": float(np.percentile(wall, 95))}
    return {"seconds": seconds, "cpu_seconds": timing.spread(cpu), "events_reported": events}


def measure(threads: int = 2, requests: int = 20) -> dict[str, Any]:
    timing.start_tensorflow(threads)
    return {name: _latency(name, requests) for name in SYSTEMS}


if __name__ == "__main__":
    print(json.dumps(measure()))
