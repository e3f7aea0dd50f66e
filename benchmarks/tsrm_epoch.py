"""One TSRM+CMG cross-entropy epoch of the `tsrm-cmg` recipe, and the reward's share of its SCST step.

Usage: python -m benchmarks.tsrm_epoch RECORDS [THREADS]
"""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

from benchmarks import timing


def _trainer(folder: str, stage_name: str) -> tuple[Any, Callable[[], object], int]:
    """A stage's trainer as `dvc-tf train` makes it, a function for one step, and the steps in an epoch."""
    from dvc_tf.recipes.recipes import load_recipe
    from dvc_tf.records.reader import Records
    from dvc_tf.system.system import System
    from dvc_tf.training import start
    from dvc_tf.training.cluster import find_cluster
    from dvc_tf.training.stage import create_trainer, stage_batches

    recipe, records = load_recipe("tsrm-cmg"), Records(folder)
    stage, strategy = recipe.stages[stage_name], find_cluster().strategy
    sources, _ = start.choose_videos(recipe, records)
    with strategy.scope():
        system = System(recipe, start.first_vocabulary(recipe, records, None), records.manifest.feature_width)
        start.adapt(system, sources[0], set())
        batches = stage_batches(system, stage, records, sources, 0)
        trainer = create_trainer(system, stage, sources, 0, len(batches), len(batches))
    iterator = iter(batches.dataset())
    return trainer, lambda: trainer.train_function(iterator), len(batches)


def _reward_share(folder: str) -> dict[str, Any]:
    trainer, step, _ = _trainer(folder, "scst")
    objective, spent = trainer.objective.captioning, []
    reward = objective.reward_tokens

    def timed(*arguments: Any) -> Any:
        start = time.thread_time()
        result = reward(*arguments)
        spent.append(time.thread_time() - start)
        return result

    objective.reward_tokens = timed
    step()
    spent.clear()
    _, cpu = timing.repeat(step, 5, warmups=0)
    return {"cpu_seconds": timing.spread(cpu), "reward_share": sum(spent) / sum(cpu)}


def measure(folder: str, threads: int) -> dict[str, Any]:
    timing.start_tensorflow(threads)
    _, step, steps = _trainer(folder, "captioner")
    wall, cpu = timing.repeat(step, steps)
    epoch = {
        "steps": steps,
        "seconds": sum(wall),
        "cpu_seconds": sum(cpu),
        "step_cpu_seconds": timing.spread(cpu),
    }
    return {"epoch": epoch, "scst_step": _reward_share(folder), "threads": threads}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records")
    parser.add_argument("threads", type=int, nargs="?", default=1)
    args = parser.parse_args()
    print(json.dumps(measure(args.records, args.threads)))
