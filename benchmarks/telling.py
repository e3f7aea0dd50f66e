"""Whether each sentence tells its event from the others. One safe sentence for all gets 0.5."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import huggingface_hub
import numpy as np
import onnxruntime

from dvc_tf.captioning.pretrained.scan import unit
from dvc_tf.hub import download
from dvc_tf.hub.files import read_tokenizer
from dvc_tf.timeline import Event

MODEL = "Xenova/all-MiniLM-L6-v2"
Videos = Mapping[str, Sequence[Event]]


@functools.cache
def _model() -> tuple[Any, Any]:
    tokenizer = read_tokenizer(download.find_model(MODEL, [download.TOKENIZER]))
    return onnxruntime.InferenceSession(huggingface_hub.hf_hub_download(MODEL, "onnx/model.onnx")), tokenizer


@functools.cache
def meaning(sentence: str) -> np.ndarray:
    session, tokenizer = _model()
    tokens = np.trim_zeros(np.array(tokenizer.encode(sentence).ids))[None]
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    return unit(session.run(None, inputs)[0].mean((0, 1)))


def most_typical(sentences: Sequence[str], count: int) -> list[str]:
    rows = np.array([meaning(sentence) for sentence in sentences])
    return [sentences[i] for i in np.argsort(-rows @ rows.mean(0))[:count]]


def telling_scores(found: Videos, truth: Videos) -> dict[str, float]:
    """How often the sentence that overlaps a true event most is nearer to its labels than to another's.

    `any` counts all other true events, and `moment` those of the same video.
    """
    labels: dict[tuple[str, Event], list[np.ndarray]] = {}
    for video in found:
        for event in truth[video]:
            labels.setdefault((video, Event(event.start, event.end)), []).append(meaning(event.sentence))
    wanted = np.array([unit(np.sum(rows, 0)) for rows in labels.values()])
    wins: dict[str, list[float]] = {"any": [], "moment": []}
    for own, (video, span) in enumerate(labels):
        nearest = max([Event(span.end, span.end), *found[video]], key=lambda event: _tiou(event, span))
        likeness = (wanted @ meaning(nearest.sentence)).astype(np.float64).round(6)
        for rival, (other_video, other_span) in enumerate(labels):
            if other_video != video or _tiou(span, other_span) <= 0.5:
                won = (np.sign(likeness[own] - likeness[rival]) + 1) / 2
                wins["any"].append(won)
                if other_video == video:
                    wins["moment"].append(won)
    return {name: float(np.mean(outcomes)) for name, outcomes in wins.items()}


def _tiou(first: Event, second: Event) -> float:
    both = min(first.end, second.end) - max(first.start, second.start)
    return max(both, 0) / max(first.end - first.start + second.end - second.start - both, 1e-9)
