"""The editor's routes. A video is addressed by its number, so no request can name a file.

It answers only to the names 127.0.0.1 and localhost, and takes changes only from its own page. Every request
needs the token, which is new at each start.
"""

import contextlib
import json
import os
import secrets
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Route

from dvc_tf import storage
from dvc_tf.editor.draft import Conflict, Draft, revision
from dvc_tf.errors import DvcError
from dvc_tf.formats.cues import one_line
from dvc_tf.formats.entries import read_events
from dvc_tf.formats.pages.page import entries, fill
from dvc_tf.formats.values import MAX_CAPTION_CHARACTERS
from dvc_tf.media.playable import Playable

HOST = "127.0.0.1"
MAX_BODY_BYTES = 32 << 20
# No other site may frame the page or embed a video, and no stale page may come back from a cache.
_HEADERS = {
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Item(NamedTuple):
    """A video under review: its name in the draft, and its file, if one was found."""

    name: str
    draft: Draft
    path: str | None

    def progress(self) -> dict[str, Any]:
        video = self.draft.captions.videos.get(self.name)
        events = video.events if video else ()
        return {
            "name": one_line(self.name),
            "events": len(events),
            "checked": sum(event.checked for event in events),
            "lowest": min((event.score for event in events), default=0),
        }


def _cookie(request: Request) -> str:
    """Ports share their cookies, and several editors may run."""
    return f"dvc-tf-review-{request.url.port}"


class _Editor:
    def __init__(self, items: Sequence[Item], token: str, least_sure_first: bool) -> None:
        self.items, self.token = items, token
        self.order = "score" if least_sure_first else "time"
        self.copies: dict[tuple[int, bool], Playable] = {}

    @contextlib.asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        with storage.temporary_folder() as self.folder:
            yield
            for copy in self.copies.values():
                copy.close()

    def admit(self, request: Request) -> None:
        """The token is in the address, or in the cookie that an address with it has left."""
        offered = request.query_params.get("token", ""), request.cookies.get(_cookie(request), "")
        if not any(secrets.compare_digest(token.encode(), self.token.encode()) for token in offered):
            raise HTTPException(
                403, "open the whole address that dvc-tf review printed last, with its token."
            )

    def remembering(self, request: Request, response: Response) -> Response:
        response.set_cookie(_cookie(request), self.token, httponly=True, samesite="lax")
        return response

    def item(self, request: Request) -> tuple[int, Item]:
        self.admit(request)
        if (
            request.method not in ("GET", "HEAD")
            and request.headers.get("origin") != f"http://{request.url.netloc}"
        ):
            raise HTTPException(403, "only the editor's own page may do this")
        if (index := request.path_params["index"]) >= len(self.items):
            raise HTTPException(404)
        return index, self.items[index]

    def playable(self, request: Request) -> Playable:
        index, item = self.item(request)
        if item.path is None:
            raise HTTPException(404, f"--videos has no file for {one_line(item.name)}.")
        recode = request.query_params.get("recode") == "true"
        spare = os.path.join(self.folder, f"{index}-{recode}.mp4")
        return self.copies.setdefault((index, recode), Playable(item.path, spare, recode))

    def home(self, request: Request) -> Response:
        """Go on where work is left."""
        self.admit(request)
        facts = [item.progress() for item in self.items]
        ranks = [(f["checked"] == f["events"], f["lowest"] if self.order == "score" else 0) for f in facts]
        first = ranks.index(min(ranks))
        return self.remembering(request, RedirectResponse(f"/videos/{first}?token={self.token}"))

    def page(self, request: Request) -> Response:
        index, (name, draft, _) = self.item(request)
        video = draft.video(name)
        view = {
            "name": one_line(name),
            "index": index,
            "revision": revision(name, video.events),
            "duration": video.duration,
            "found": entries(video.events),
            "speech": entries(video.speech or ()),
            "videos": [item.progress() for item in self.items],
            "leastSure": request.query_params.get("order", self.order) == "score",
        }
        content = fill("editor/editor", view, file=one_line(draft.path), longest=MAX_CAPTION_CHARACTERS)
        return self.remembering(request, HTMLResponse(content, headers=_HEADERS))

    async def save(self, request: Request) -> Response:
        _, (name, draft, _) = self.item(request)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, f"one video's captions may take {MAX_BODY_BYTES >> 20} MiB")
        try:
            events = read_events(json.loads(body), whole=True)
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, one_line(str(error))) from error
        await run_in_threadpool(draft.save, name, events, request.headers.get("if-match", ""))
        return Response(status_code=204, headers={"ETag": revision(name, events)})

    def prepare(self, request: Request) -> Response:
        return JSONResponse(self.playable(request).advance())

    def video(self, request: Request) -> Response:
        if (path := self.playable(request).path) is None or not os.path.isfile(path):
            raise HTTPException(404)
        return FileResponse(path, headers=_HEADERS)


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(one_line(str(error)), 412 if isinstance(error, Conflict) else 422)


def application(items: Sequence[Item], token: str, least_sure_first: bool = False) -> Starlette:
    editor = _Editor(items, token, least_sure_first)
    return Starlette(
        routes=[
            Route("/", editor.home),
            Route("/videos/{index:int}", editor.page),
            Route("/videos/{index:int}/events", editor.save, methods=["PUT"]),
            Route("/videos/{index:int}/prepare", editor.prepare, methods=["POST"]),
            Route("/videos/{index:int}/video", editor.video),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={DvcError: _refusal},
        lifespan=editor.lifespan,
    )
