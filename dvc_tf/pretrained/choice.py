"""Choose among an event's sentences, and say how far to trust the choice."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.pretrained.describer import Draft, Request, Wishes
from dvc_tf.timeline import Evidence
from dvc_tf.video.encoders import EncodeText


def choose(
    drafts: Sequence[Draft], row: np.ndarray, encode_text: EncodeText, request: Request, wishes: Wishes
) -> tuple[str, float, tuple[Evidence, ...]]:
    return drafts[0].sentence, float(np.exp(drafts[0].likelihood or 0)), ()
