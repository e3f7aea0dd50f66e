"""What the device decides, where the recipe does not: whether XLA compiles a stage, and in what precision."""

import tensorflow as tf

from dvc_tf.runs.config import Recipe, Stage
from dvc_tf.runs.system import System

STEPS_A_CALL = 16
"""Of a compiled stage. The loss is read, and a checkpoint can be saved, only between calls."""
FIRST_WITH_BFLOAT16 = (8, 0)
"""NVIDIA's Ampere. Older cards keep to float32: float16 would need loss scaling."""


def gpu_generations() -> list[tuple[int, int]]:
    """The compute capability of each GPU in use; (0, 0) for one that is not NVIDIA's."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return [gpu.get("compute_capability") or (0, 0) for gpu in details]


def precision(recipe: Recipe) -> str:
    mixes = min(gpu_generations(), default=(0, 0)) >= FIRST_WITH_BFLOAT16
    return recipe.precision or ("bfloat16" if mixes else "float32")


def compiles(system: System, stage: Stage) -> bool:
    """By default on NVIDIA's GPUs, if every part in the step allows it. XLA's scatters are not repeatable."""
    if system.recipe.jit_compile is not None:
        return system.recipe.jit_compile
    parts = [getattr(system, stage.part)]
    if system.proposer and (stage.job == "selector" or stage.events == "candidates" or stage.proposer_weight):
        parts.append(system.proposer)
    on_gpu = min(gpu_generations(), default=(0, 0)) > (0, 0)
    return on_gpu and not system.recipe.deterministic and all(part.compiles for part in parts)
