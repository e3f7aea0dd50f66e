"""Train an adapter on the studied videos, and test it on those that were held out."""

import collections
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.adapting import verdict
from dvc_tf.adapting.cache import Example, Study
from dvc_tf.adapting.labels import Video
from dvc_tf.adapting.student import Student
from dvc_tf.adapting.verdict import Comparison, Verdict
from dvc_tf.captioning.pretrained.adaptation import Base
from dvc_tf.captioning.pretrained.adapted import Adapted
from dvc_tf.captioning.pretrained.consensus import Rarities
from dvc_tf.captioning.pretrained.pace import Footage
from dvc_tf.hub.smolvlm import find_checkpoint

logger = logging.getLogger("dvc_tf.adapt")

LEAST_LESSONS = 10
"""The adapter describes a kind of footage only if it was taught this many events of it."""
TYPICAL_SENTENCES = 4
"""Of an event's many sentences, the others teach each writer's guesses, which the pictures do not show."""


class Taught(NamedTuple):
    """Each kind of footage that the adapter was taught has a verdict of its own."""

    adapter: dict[str, np.ndarray]
    max_tokens: int
    rarities: Rarities
    comparisons: list[Comparison]
    verdicts: dict[Footage, Verdict]


def examples_of(studied: Sequence[tuple[Video, Study]]) -> tuple[list[Footage], list[Example], list[Example]]:
    """The footage that can be learnt and tested, its training examples, and the held-out ones."""
    found: dict[tuple[Footage, bool], list[Example]] = collections.defaultdict(list)
    for video, study in studied:
        for label, lesson in zip(video.labels, study.lessons, strict=True):
            if lesson.stem:
                found[lesson.footage, video.held_out].append(Example(lesson.stem, label.sentences))
    kinds: list[Footage] = ["edited", "running"]
    footage = [kind for kind in kinds if len(found[kind, False]) >= LEAST_LESSONS and found[kind, True]]
    train = [example for kind in footage for example in found[kind, False]]
    return footage, train, [example for kind in footage for example in found[kind, True]]


def _typical(examples: Sequence[Example], rarities: Rarities) -> list[Example]:
    return [Example(stem, rarities.typical(sentences, TYPICAL_SENTENCES)) for stem, sentences in examples]


def teach(studied: Sequence[tuple[Video, Study]], base: Base, folder: str) -> Taught | None:
    """None where there is too little to learn from."""
    from dvc_tf.adapting.tuning import Schedule, Tuning

    footage, train, held = examples_of(studied)
    if not footage:
        return None
    rarities = Rarities.of([example.sentences for example in train])
    tuning = Tuning(folder, _typical(train, rarities), _typical(held, rarities), Schedule())
    tuned = tuning.run(find_checkpoint(base.name, base.revision))
    logger.info("Held-out loss by round: %s", ", ".join(f"{loss:.2f}" for loss in tuned.losses))
    student = Student(base, folder)
    encode_text = student.models.encode_text
    adapted = Adapted(student.model, encode_text, tuned.adapter, tuned.max_tokens, rarities)
    comparisons = verdict.compare(folder, [pair for pair in studied if pair[0].held_out], adapted, footage)
    storage.discard(tuning.checkpoint)
    verdicts = {
        kind: verdict.judge([one for one in comparisons if one.footage == kind], encode_text)
        for kind in footage
    }
    return Taught(tuned.adapter, tuned.max_tokens, rarities, comparisons, verdicts)
