"""The signatures of an export, and the way from clips to their inputs and from their outputs to events.

Every input and output has a leading batch dimension B. docs/serving.md gives types and shapes.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.timeline import Clip, Event, Evidence

FORMAT_VERSION = 1
DEFAULT_NAME = "dvc"

# Signatures
SERVING_DEFAULT = "serving_default"
GIVEN_SEGMENTS = "given_segments"
BINARY = "binary"
BINARY_GIVEN_SEGMENTS = "binary_given_segments"
DESCRIBE = "describe"

# Inputs
FEATURES = "features"
FEATURES_BYTES = "features_bytes"
NUM_ROWS = "num_rows"
DURATION = "duration"
NUM_SEGMENTS = "num_segments"
REQUEST = "request"

# Outputs; SEGMENTS is an input too.
SEGMENTS = "segments"
SENTENCES = "sentences"
SCORES = "scores"
NUM_EVENTS = "num_events"
STATUS = "status"
EVIDENCE_SENTENCES = "evidence_sentences"
EVIDENCE_WEIGHTS = "evidence_weights"
DESCRIPTION = "description"

GOOD, NON_FINITE_FEATURES, BAD_NUM_ROWS, BAD_DURATION, BAD_SEGMENTS, BAD_BYTE_LENGTH = range(6)
STATUS_MESSAGES = {
    NON_FINITE_FEATURES: "the features hold NaN or infinity",
    BAD_NUM_ROWS: "the number of rows is zero, more than were sent, or more than the model takes",
    BAD_DURATION: "the duration is not from 0.000001 to 100,000,000 seconds",
    BAD_SEGMENTS: "the given segments are too few, too many, or not spans of the video",
    BAD_BYTE_LENGTH: "the bytes are not whole float32 rows of the model's feature width",
}

Tensors = dict[str, np.ndarray]


class ServingError(DvcError):
    """A failed request. `code` is the name of a gRPC status, such as "NOT_FOUND"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def invalid(message: str) -> ServingError:
    return ServingError("INVALID_ARGUMENT", message)


def check_name(name: str) -> None:
    """A model's name is part of its URL."""
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise DvcError(f"{name!r}: a model's name may hold only ASCII letters, digits, '_', '.' and '-'")


def check_served(asked: str, name: str) -> None:
    if asked != name:
        message = f"Could not find any versions of model {asked[:100]}; this server has {name}"
        raise ServingError("NOT_FOUND", message)


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@np.errstate(over="ignore")  # Too large a float becomes infinity, which the model flags.
def to_request(clips: Sequence[Clip]) -> tuple[str, Tensors]:
    """The binary signature and its inputs, for clips that all have segments or all have none."""
    rows = [np.asarray(clip.features, "<f4").tobytes() for clip in clips]
    inputs = {
        FEATURES_BYTES: np.array(rows, object),
        DURATION: np.array([clip.duration for clip in clips], np.float32),
    }
    given = [clip.segments for clip in clips if clip.segments is not None]
    if not given:
        return BINARY, inputs
    counts = np.array([len(spans) for spans in given], np.int32)
    segments = np.zeros((len(clips), counts.max(), 2), np.float32)
    for padded, spans in zip(segments, given, strict=True):
        padded[: len(spans)] = spans
    return BINARY_GIVEN_SEGMENTS, {**inputs, SEGMENTS: segments, NUM_SEGMENTS: counts}


def to_events(outputs: Mapping[str, np.ndarray], row: int) -> list[Event]:
    """The events of one row of a reply. Raises DvcError if the model flagged that row."""
    status = int(outputs[STATUS][row])
    if status != GOOD:
        raise DvcError(STATUS_MESSAGES.get(status, f"the model refused the input with status {status}"))
    events = []
    for index in range(int(outputs[NUM_EVENTS][row])):
        evidence: tuple[Evidence, ...] = ()
        if EVIDENCE_SENTENCES in outputs:
            pairs = zip(
                outputs[EVIDENCE_SENTENCES][row][index], outputs[EVIDENCE_WEIGHTS][row][index], strict=True
            )
            evidence = tuple(Evidence(_text(sentence), float(weight)) for sentence, weight in pairs)
        start, end = map(float, outputs[SEGMENTS][row][index])
        sentence = _text(outputs[SENTENCES][row][index])
        events.append(Event(start, end, sentence, float(outputs[SCORES][row][index]), evidence))
    return events
