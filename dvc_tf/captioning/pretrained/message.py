"""What an endpoint's model is shown and asked about an event."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from dvc_tf.captioning.pretrained.describer import Request, Wishes

LONGEST_SIDE = 512
QUESTION = (
    "What is happening? Answer in one short sentence that says who or what does what. "
    "Tell people apart by their clothes. Say only what can be seen, and name nobody."
)
STILL_QUESTION = "Nothing moves in this part. What is in view? Answer in one short sentence."


def content(request: Request, wishes: Wishes) -> list[dict[str, Any]]:
    count = len(request.frames)
    parts = [_text(f"These are {count} frames, in order, from {request.seconds:.0f} seconds of a video.")]
    for time, frame in zip(request.times, request.frames, strict=True):
        parts += [_text(f"At {time:.1f} s:"), {"type": "image_url", "image_url": {"url": _jpeg(frame)}}]
    if request.close_up is not None:
        picture = {"type": "image_url", "image_url": {"url": _jpeg(request.close_up)}}
        parts += [_text("A close-up of whom or what this part is about:"), picture]
    lines = [
        wishes.context and f"About the footage: {wishes.context}",
        request.measured and not request.idle and f'Measured by tracking: "{request.measured}"',
        request.nobody and "A detector found no person in these frames.",
        request.speech and f'Heard in this part: "{request.speech}"',
        request.earlier and f'An earlier part: "{request.earlier}" Call the same people by the same words.',
        wishes.prompt or (STILL_QUESTION if request.idle else QUESTION),
        wishes.language and f"Answer in {wishes.language}.",
    ]
    return [*parts, _text("\n".join(line for line in lines if line))]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _jpeg(frame: np.ndarray) -> str:
    image, stream = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(stream, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
