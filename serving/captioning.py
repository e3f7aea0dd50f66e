"""Caption any number of clips through an export's binary signatures, in requests of bounded size."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.serving import protocol
from dvc_tf.timeline import Clip, Event

# Must not exceed max_batch_size in batching.config.
MAX_CLIPS = 8
# A batch is padded to its longest clip, so this bounds the model's work as well as the request.
MAX_PADDED_BYTES = 16 << 20


def _fault(clip: Clip, description: Mapping[str, Any]) -> str | None:
    """What the model cannot see for itself: bytes of a wrong width can still be whole rows."""
    shape, width = np.shape(clip.features), description["feature_width"]
    if len(shape) != 2 or shape[1] != width:
        return f"the features have shape {list(shape)}, but the model takes [rows, {width}]"
    if clip.segments is None:
        return None if description["finds_events"] else "this model finds no events; give it segments"
    if len(clip.segments) and np.shape(clip.segments)[1:] != (2,):
        return f"the segments have shape {list(np.shape(clip.segments))}, not [segments, 2]"
    return None


def like_sized(sizes: Mapping[int, int]) -> Iterator[list[int]]:
    """The keys of `sizes`, which are in bytes, in batches that padding does not make too large."""
    batch: list[int] = []
    for index in sorted(sizes, key=sizes.__getitem__):
        if batch and (len(batch) == MAX_CLIPS or (len(batch) + 1) * sizes[index] > MAX_PADDED_BYTES):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _batches(clips: Sequence[Clip]) -> Iterator[list[int]]:
    """Indices of clips of one kind and of like length. A clip with an empty list of segments is in none."""
    free = [i for i, clip in enumerate(clips) if clip.segments is None]
    given = [i for i, clip in enumerate(clips) if clip.segments is not None and len(clip.segments)]
    for indices in (free, given):
        yield from like_sized({index: 4 * np.size(clips[index].features) for index in indices})


class Model:
    """One version of an export, here or behind a server. Threads may share it.

    `predict` runs any signature on arrays of its types. `source` names the model in messages.
    """

    def __init__(self, predict: Callable[[str, protocol.Tensors], protocol.Tensors], source: str) -> None:
        self.predict = predict
        reply = predict(protocol.DESCRIBE, {protocol.REQUEST: np.zeros(1, np.int32)})
        try:
            self.description: dict[str, Any] = json.loads(reply[protocol.DESCRIPTION][0])
            version = self.description["format_version"]
        except (LookupError, TypeError, ValueError) as error:
            raise DvcError(f"{source}: this model was not written by `dvc-tf export`") from error
        if version != protocol.FORMAT_VERSION:
            raise DvcError(f"{source}: this export has format version {version}; upgrade dvc-tf to use it")

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]:
        """The events of each clip, in the clips' order."""

        def refusal(index: int, cause: object) -> DvcError:
            return DvcError(f"clip {index + 1} of {len(clips)}: {cause}" if len(clips) > 1 else str(cause))

        for index, clip in enumerate(clips):
            if fault := _fault(clip, self.description):
                raise refusal(index, fault)
        results: list[list[Event]] = [[] for _ in clips]
        for batch in _batches(clips):
            outputs = self.predict(*protocol.to_request([clips[index] for index in batch]))
            for row, index in enumerate(batch):
                try:
                    results[index] = protocol.to_events(outputs, row)
                except DvcError as error:
                    raise refusal(index, error) from None
        return results
