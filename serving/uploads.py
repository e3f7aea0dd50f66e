"""`POST /v1/models/NAME:caption`: a video file in, captions out. This needs no TensorFlow.

When a client hangs up or times out, its video leaves the queue. If work on it has begun, pretrained models
stop at the next event, and a trained model finishes it.
"""

import asyncio
import contextlib
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving.admission import Queue
from dvc_tf.serving.http_server import Target, body_chunks, http_server, json_response, outcome
from dvc_tf.serving.limits import Limits
from dvc_tf.serving.protocol import ServingError, check_served, invalid
from dvc_tf.serving.remote import RemoteModel

VIDEO_NAME = "video"
"""In the reply and on disk. It has no extension, so nothing that a client sends chooses a file's reader."""


class Upload(NamedTuple):
    """`model` has `description` and `caption(clips)`, or is None. `dropped` is set once nobody waits."""

    path: str
    model: Any
    dropped: threading.Event


class Videos(NamedTuple):
    """How a server treats videos. Both functions raise DvcError for a bad one.

    `check` takes a path and refuses it before it waits for its turn. `caption` returns the reply's JSON.
    """

    check: Callable[[str], None]
    caption: Callable[[Upload], str]
    limits: Limits
    at_once: int


class Uploads:
    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._queue = Queue(videos.limits, videos.at_once, "dvc-tf-caption")

    def close(self) -> None:
        self._queue.close()

    async def answer(self, request: Request, model: contextlib.AbstractContextManager[Any]) -> Response:
        """`model` is entered at the video's turn, and left when its captions are done."""
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise invalid("Send the video itself as the body, not a form: curl --data-binary @clip.mp4")
        with self._queue.admit(storage.temporary_folder()) as ticket:
            path, dropped = os.path.join(ticket.held, VIDEO_NAME), threading.Event()

            def work() -> str:
                with model as opened:
                    return self._videos.caption(Upload(path, opened, dropped))

            try:
                await _save(body_chunks(request, ticket, self._videos.limits.max_body_bytes), path)
                await asyncio.to_thread(self._videos.check, path)
                reply = await outcome(request, ticket, ticket.submit(work))
            except DvcError as error:
                code = error.code if isinstance(error, ServingError) else "INVALID_ARGUMENT"
                raise ServingError(code, str(error).replace(path, VIDEO_NAME)) from None
            finally:
                dropped.set()
        return Response(reply.encode(errors="backslashreplace"), media_type="application/json")


async def _save(chunks: AsyncIterator[bytes], path: str) -> None:
    try:
        with open(path, "wb") as file:
            async for chunk in chunks:
                file.write(chunk)
    except TimeoutError:  # It is an OSError too.
        raise
    except OSError as error:
        raise ServingError("UNAVAILABLE", str(storage.write_error(path, error))) from error


@contextlib.contextmanager
def video_server(
    listener: socket.socket, name: str, videos: Videos, model: RemoteModel | None
) -> Iterator[str]:
    """Serve only `:caption` and the status, in front of another server's `model` or of none."""

    async def answer(target: Target, request: Request) -> Response:
        check_served(target.name, name)
        if target.verb not in ("caption", "status") or (target.version, target.label) != (None, None):
            others = "" if model is None else f"; the model's own server is {model.address}"
            raise invalid(f"This server takes only videos, at /v1/models/{name}:caption{others}")
        if target.verb == "caption":
            return await uploads.answer(request, contextlib.nullcontext(model))
        version = 1 if model is None else await asyncio.to_thread(model.newest_version)
        status = {"error_code": "OK", "error_message": ""}
        entry = {"version": str(version), "state": "AVAILABLE", "status": status}
        return json_response({"model_version_status": [entry]})

    with contextlib.closing(Uploads(videos)) as uploads, http_server(listener, name, answer) as url:
        yield url
