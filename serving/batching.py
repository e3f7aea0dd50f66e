"""The embedded server's batches. Requests that wait for a worker run together.

A word step reads all of a model's weights however few sentences it writes, so videos cost less in a batch.
But the graph pads each video to the longest, so short ones must not travel with a long one.

Clients that have just been answered tend to ask again at once. So the next batch waits a moment for them, or
they would stay apart for ever. A lone client never waits.
"""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from dvc_tf.serving import captioning, protocol
from dvc_tf.serving.admission import Ticket, timed_out
from dvc_tf.serving.protocol import Tensors
from dvc_tf.serving.versions import Lease

PATIENCE, LONGEST_WAIT = 0.1, 0.5
"""The wait is at most this share of the last batch's time, and this many seconds."""


@dataclass(eq=False)
class _Call:
    ticket: Ticket[Lease]
    signature: str
    inputs: Tensors
    output_filter: tuple[str, ...]
    future: Future[Tensors] = field(default_factory=Future)

    @property
    def sizes(self) -> list[int]:
        """Each video's bytes; none unless they come as bytes."""
        return [len(video) for video in self.inputs.get(protocol.FEATURES_BYTES, ())]

    @property
    def kind(self) -> object:
        """Calls of one kind can be joined."""
        shapes = {key: value.shape[1:] for key, value in self.inputs.items()}
        return self.ticket.held.servable, self.signature, self.output_filter, shapes


def _can_join(call: _Call, batch: list[_Call]) -> bool:
    """Whether their videos make one batch, of which at most a third is padding."""
    if not call.sizes or call.kind != batch[0].kind:
        return False
    sizes = [size for member in (*batch, call) for size in member.sizes]
    padded = len(sizes) * max(sizes)
    return len(sizes) <= captioning.MAX_CLIPS and padded <= min(captioning.MAX_PADDED_BYTES, 1.5 * sum(sizes))


def _run(calls: list[_Call]) -> list[Tensors]:
    first = calls[0]

    def run(inputs: Tensors) -> Tensors:
        if (seconds := max(call.ticket.seconds_left for call in calls)) <= 0:
            raise timed_out()
        return first.ticket.held.servable.run(first.signature, inputs, first.output_filter, seconds)

    if not first.sizes:
        return [run(first.inputs)]
    inputs = {key: np.concatenate([call.inputs[key] for call in calls]) for key in first.inputs}
    batches = list(captioning.like_sized(dict(enumerate(size for call in calls for size in call.sizes))))
    parts = [run({key: value[batch] for key, value in inputs.items()}) for batch in batches]
    outputs = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    rows = np.split(np.argsort(np.concatenate(batches)), np.cumsum([len(call.sizes) for call in calls])[:-1])
    return [{key: value[own] for key, value in outputs.items()} for own in rows]


class Batcher:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._waiting: dict[Future[Tensors], _Call] = {}
        self._expected, self._until = 0, 0.0

    def submit(
        self, ticket: Ticket[Lease], signature: str, inputs: Tensors, output_filter: Sequence[str]
    ) -> Future[Tensors]:
        """The outputs to come. The inputs must have been checked, or they could fail their neighbours."""
        call = _Call(ticket, signature, inputs, tuple(output_filter))
        ticket.future = call.future
        with self._lock:
            self._waiting[call.future] = call
            self._lock.notify_all()
        call.future.add_done_callback(self._forget)
        ticket.workers.submit(self._run_next)
        return call.future

    def _forget(self, future: Future[Tensors]) -> None:
        """A caller that has given up holds no memory."""
        with self._lock:
            self._waiting.pop(future, None)

    def _take(self) -> list[_Call]:
        """The oldest call and those that can join it."""
        batch: list[_Call] = []
        with self._lock:
            self._lock.wait_for(
                lambda: not 0 < len(self._waiting) < self._expected, self._until - time.monotonic()
            )
            if self._waiting:  # Each call that joined a batch leaves a turn with nothing to take.
                self._expected = 0
            for call in list(self._waiting.values()):
                if not batch or _can_join(call, batch):
                    batch.append(self._waiting.pop(call.future))
        return [call for call in batch if call.future.set_running_or_notify_cancel()]

    def _expect_again(self, calls: list[_Call], seconds: float) -> None:
        with self._lock:
            self._expected = min(len(self._waiting) + len(calls), captioning.MAX_CLIPS)
            self._until = time.monotonic() + min(PATIENCE * seconds, LONGEST_WAIT)

    def _run_next(self) -> None:
        if not (calls := self._take()):
            return
        start = time.monotonic()
        try:
            answers = _run(calls)
        except Exception as error:
            for call in calls:
                call.future.set_exception(error)
        else:
            self._expect_again(calls, time.monotonic() - start)
            for call, outputs in zip(calls, answers, strict=True):
                call.future.set_result(outputs)
