"""How many times over the input pipeline and the reward can feed one core's training step.

The records are generated, with the rows of a 2-minute ActivityNet video. The reward compares real captions.
Times are CPU-seconds, so set TF_NUM_INTRAOP_THREADS=1 and TF_NUM_INTEROP_THREADS=1.

example:
  python -m benchmarks.feeding activitynet/train.json --only das:summarizer tsrm:scst
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import das_step, generated, timing
from dvc_tf import runtime
from dvc_tf.metrics.reward import Reward
from dvc_tf.records.reader import Records
from dvc_tf.runs.config import Stage
from dvc_tf.runs.recipes import load_recipe

SYSTEMS = {"das": ("paper/das/das", 450, 500), "tsrm": ("paper/tsrm/scst", 240, 3072)}
"""The recipe, and its features' rows and width."""
STAGES = [
    f"{name}:{stage}"
    for name, (recipe, _, _) in SYSTEMS.items()
    for stage in load_recipe(recipe).stages
    if stage != "division"
]


def _seconds(work: Callable[[], object], times: int) -> float:
    """The mean, after one call that warms it up."""
    work()
    start = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - start) / times


def _reward_seconds(stage: Stage, captions: list[str]) -> float:
    """For a step's sampled and greedy sentences, none of which recurs."""
    events = stage.batch_size * (stage.sequences * generated.EVENTS if stage.events == "candidates" else 1)
    reward, random = Reward({str(k): x for k, x in stage.reward.items()}, captions), np.random.default_rng(0)

    def both() -> None:
        for _ in range(2):
            said, true = random.integers(len(captions), size=(2, events))
            reward([captions[i] for i in said], [captions[i] for i in true])

    return _seconds(both, 10)


def measure(records: Records, recipe_name: str, stage_name: str, captions: list[str]) -> dict[str, Any]:
    from dvc_tf.runs.system import System
    from dvc_tf.training.batches import Source
    from dvc_tf.training.stage import create_trainer, stage_batches

    recipe, split = load_recipe(recipe_name, {"jit_compile": False}), records.split("train")
    system, stage = (
        System(recipe, records.vocabulary, records.manifest.feature_width),
        recipe.stages[stage_name],
    )
    random, rows = np.random.default_rng(0), split.labels(0).num_rows // recipe.features.stride
    division: Any = None
    if stage.part == "captioner" and system.captioner.needs_division:
        division = {video: das_step.sentences(random, rows)[:, :-1] for video in split.ids}
    sources = [Source(split, range(len(split)), division)]
    trainer = create_trainer(system, stage, sources, 0, 1000, 1000)
    plain = iter(stage_batches(system, stage, records, sources, 0).dataset().take(1).cache().repeat())
    step = _seconds(lambda: trainer.train_function(plain), 1)

    system.recipe = recipe.model_copy(update={"jit_compile": True})
    padded = iter(stage_batches(system, stage, records, sources, 0).dataset())
    costs = {"input": _seconds(lambda: next(padded), 30)}
    if stage.job == "scst":
        costs["reward"] = _reward_seconds(stage, captions)
    return {
        "step_seconds": round(step, 3),
        **{f"{name}_seconds": round(seconds, 4) for name, seconds in costs.items()},
        **{f"{name}_times": round(step / seconds, 1) for name, seconds in costs.items()},
    }


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("captions", type=Path, help="annotations in ActivityNet's format")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES)
    args = parser.parse_args()
    captions = [
        text for video in json.loads(args.captions.read_text()).values() for text in video["sentences"]
    ]
    runtime.load_tensorflow()
    print(json.dumps(timing.hardware()))
    with tempfile.TemporaryDirectory() as folder:
        for case in args.only:
            name, stage = case.split(":")
            recipe, rows, width = SYSTEMS[name]
            if not (path := Path(folder, name)).exists():
                generated.write(str(path), 64, rows, width)
            print(case, json.dumps(measure(Records(path), recipe, stage, captions)), flush=True)


if __name__ == "__main__":
    main()
