"""The editor's routes. A video is addressed by an id that outlives a restart, and no request can name a file.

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
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from dvc_tf import storage
from dvc_tf.editor.draft import Conflict, Draft, Version
from dvc_tf.errors import DvcError
from dvc_tf.formats.cues import one_line
from dvc_tf.formats.entries import read_events
from dvc_tf.formats.pages.page import entries, fill
from dvc_tf.formats.values import MAX_CAPTION_CHARACTERS, MAX_SECONDS
from dvc_tf.media.playable import Playable
from dvc_tf.storage import digests

HOST = "127.0.0.1"
MAX_BODY_BYTES = 32 << 20
_SCRIPTS = ("merging", "saving", "videos", "player", "editing", "form", "search")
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

    @property
    def id(self) -> str:
        """The same at every start, whatever else is reviewed, and another for a namesake in other labels."""
        return digests.short(json.dumps([self.draft.source, self.name]).encode())

    def facts(self, version: Version) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": one_line(self.name),
            "file": one_line(self.draft.path),
            "revision": version.revision,
            "duration": version.video.duration,
            "found": entries(version.video.events),
            "speech": entries(version.video.speech or ()),
        }


def _cookie(request: Request) -> str:
    """Ports share their cookies, and several editors may run."""
    return f"dvc-tf-review-{request.url.port}"


class _Editor:
    def __init__(self, items: Sequence[Item], token: str, least_sure_first: bool) -> None:
        self.items, self.token = {item.id: item for item in items}, token
        self.run = secrets.token_hex(4)
        self.order = "score" if least_sure_first else "time"
        self.copies: dict[tuple[str, bool], Playable] = {}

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
                403, "Open the whole address that dvc-tf review printed last, with its token."
            )

    def item(self, request: Request) -> Item:
        self.admit(request)
        if (
            request.method not in ("GET", "HEAD")
            and request.headers.get("origin") != f"http://{request.url.netloc}"
        ):
            raise HTTPException(403, "only the editor's own page may do this")
        if (item := self.items.get(request.path_params["id"])) is None:
            raise HTTPException(404, "The server was started with captions that do not hold this video.")
        return item

    def versions(self, request: Request) -> list[tuple[Item, Version]]:
        self.admit(request)
        for draft in {item.draft for item in self.items.values()}:
            with contextlib.suppress(DvcError):  # One damaged file does not spoil the list.
                draft.refresh()
        found = ((item, item.draft.last_read(item.name)) for item in self.items.values())
        return [(item, version) for item, version in found if version]

    def playable(self, request: Request) -> Playable:
        item = self.item(request)
        if item.path is None:
            raise HTTPException(404, f"--videos has no file for {one_line(item.name)}.")
        recode = request.query_params.get("recode") == "true"
        spare = os.path.join(self.folder, f"{item.id}-{recode}.mp4")
        return self.copies.setdefault((item.id, recode), Playable(item.path, spare, recode))

    def page(self, request: Request) -> Response:
        """The same for every video. It shows the one in the address, or goes on where work is left."""
        if not (versions := self.versions(request)):
            raise DvcError("the captions no longer hold any of their videos; start dvc-tf review again")
        view = {
            "name": "dvc-tf review",
            "found": [],
            "videos": [item.facts(version) for item, version in versions],
            "leastSure": request.query_params.get("order", self.order) == "score",
            "limits": {"characters": MAX_CAPTION_CHARACTERS, "seconds": MAX_SECONDS},
        }
        scripts = [f"editor/{name}.js" for name in _SCRIPTS]
        response = HTMLResponse(fill("editor/editor", view, scripts=scripts), headers=_HEADERS)
        response.set_cookie(_cookie(request), self.token, httponly=True, samesite="lax")
        return response

    def revisions(self, request: Request) -> Response:
        revisions = {item.id: version.revision for item, version in self.versions(request)}
        return JSONResponse(revisions, headers=_HEADERS)

    def events(self, request: Request) -> Response:
        """With the drafts, by which the page knows a sentence that is changed back."""
        item = self.item(request)
        version = item.draft.version(item.name)
        first = item.draft.first_events(item.name) if version.video.corrected else ()
        drafts = entries(event for event in first if event.labelled_by != "person")
        return JSONResponse(item.facts(version) | {"drafts": drafts}, headers=_HEADERS)

    async def save(self, request: Request) -> Response:
        name, draft, _ = self.item(request)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, f"one video's captions may take {MAX_BODY_BYTES >> 20} MiB")
        try:
            events = read_events(json.loads(body), whole=True)
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, one_line(str(error))) from error
        revision = await run_in_threadpool(draft.save, name, events, request.headers.get("if-match", ""))
        return Response(status_code=204, headers={"ETag": revision})

    def prepare(self, request: Request) -> Response:
        return JSONResponse({"done": self.playable(request).advance(), "run": self.run})

    def video(self, request: Request) -> Response:
        """A tab that is older than this run asks without having prepared."""
        playable = self.playable(request)
        if playable.advance() < 1:
            raise HTTPException(503, "the copy for the browser is not ready")
        if playable.path is None or not os.path.isfile(playable.path):
            raise HTTPException(404)
        return FileResponse(playable.path, headers=_HEADERS)


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(one_line(str(error)), 412 if isinstance(error, Conflict) else 422)


def application(items: Sequence[Item], token: str, least_sure_first: bool = False) -> Starlette:
    editor = _Editor(items, token, least_sure_first)
    return Starlette(
        routes=[
            Route("/", editor.page),
            Route("/revisions", editor.revisions),
            Route("/videos/{id}", editor.page),
            Route("/videos/{id}/events", editor.events),
            Route("/videos/{id}/events", editor.save, methods=["PUT"]),
            Route("/videos/{id}/prepare", editor.prepare, methods=["POST"]),
            Route("/videos/{id}/video", editor.video),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={DvcError: _refusal},
        lifespan=editor.lifespan,
    )
