"""A bounded queue before a few worker threads."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from dvc_tf.serving.limits import Limits
from dvc_tf.serving.protocol import ServingError

T = TypeVar("T")
Held = TypeVar("Held")


def timed_out() -> ServingError:
    return ServingError("DEADLINE_EXCEEDED", "The request took longer than the server's time limit")


@dataclass
class Ticket(Generic[Held]):
    """A request's place in the queue, and what is `held` for it until its work has ended."""

    held: Held
    deadline: float
    workers: ThreadPoolExecutor
    future: Future | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future = self.future = self.workers.submit(work)
        return future


class Queue:
    def __init__(self, limits: Limits, workers: int, name: str) -> None:
        self._timeout = limits.timeout
        self._places = threading.BoundedSemaphore(limits.max_queue)
        self._workers = ThreadPoolExecutor(workers, name)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    @contextlib.contextmanager
    def admit(self, resource: contextlib.AbstractContextManager[Held]) -> Iterator[Ticket[Held]]:
        """Take a place in the queue. On leaving, work that has not begun is dropped."""
        with contextlib.ExitStack() as stack:
            held = stack.enter_context(resource)
            if not self._places.acquire(blocking=False):
                raise ServingError("UNAVAILABLE", "The server's queue is full; try again later")
            stack.callback(self._places.release)
            ticket = Ticket(held, time.monotonic() + self._timeout, self._workers)
            try:
                yield ticket
            finally:
                if ticket.future is not None and not ticket.future.cancel():
                    release = stack.pop_all().close  # Running work keeps its place and its resource.
                    ticket.future.add_done_callback(lambda _: release())
                ticket.future = None
