"""One self-contained HTML page: the video, a timeline of its events, and their sentences."""

import base64
import dataclasses
import hashlib
import logging
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pydantic

from dvc_tf import storage
from dvc_tf.formats import files, values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import clock, cues, one_line
from dvc_tf.formats.entries import Events, Summary, entry, parse, statement_entry
from dvc_tf.media.time_stamps import from_zero
from dvc_tf.timeline import Event, Timeline

logger = logging.getLogger(__name__)

MAX_EMBEDDED_BYTES = 50_000_000
_DATA = re.compile(r'<script id="captions" type="application/json">(.*)</script>')

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("dvc_tf", ""), autoescape=True, keep_trailing_newline=True
)
_templates.filters["clock"] = clock
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}


class _View(pydantic.BaseModel, title="the page's data"):
    name: str
    duration: float | None
    found: Events
    truth: Events
    speech: Events | None
    summary: Summary | None = None
    preamble: str = ""


def read_page(path: storage.PathLike) -> Captions:
    with values.in_file(path):
        if not (data := _DATA.search(files.read_text(path))):
            raise ValueError("this page holds no captions as data; convert the JSON of the same video")
        view = parse(_View, files.parse_json(data[1], path))
    video = Timeline(view.found, view.duration, None, view.truth, view.speech, view.summary, view.preamble)
    return Captions({view.name: video})


def page(captions: Captions) -> str:
    """The page's HTML. A video of up to MAX_EMBEDDED_BYTES is embedded, and a larger one is linked."""
    name, video = captions.only()
    embedded, source = _video(video.video_path, captions.place)
    view = {
        "name": one_line(name),
        "duration": None if video.duration is None else float(video.duration),
        "found": entries(cues(video.events, finish=True)),
        "truth": entries(cues(video.truth)),
        "speech": None if video.speech is None else entries(cues(video.speech)),
        "summary": None if video.summary is None else [*map(statement_entry, video.summary)],
        "preamble": video.preamble,
        **source,
    }
    return fill("formats/pages/page", view, embedded=embedded)


def fill(name: str, view: dict[str, Any], scripts: Iterable[str] = (), **fields: Any) -> str:
    """The template `name`.html. The timeline's script runs, then `scripts`, then its own, and no other."""

    def joined(*parts: str) -> str:
        return "".join(_templates.get_template(part).render() for part in dict.fromkeys(parts))

    script = joined("formats/pages/timeline.js", *scripts, f"{name}.js")
    style = joined("formats/pages/page.css", f"{name}.css")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _templates.get_template(f"{name}.html").render(
        view=view, script=script, style=style, digest=digest, **fields
    )


def entries(events: Iterable[Event]) -> list[dict[str, Any]]:
    """Events as the script takes them. A browser's JSON has only finite numbers."""
    return [
        entry(
            dataclasses.replace(
                event,
                score=event.score if math.isfinite(event.score) else 0,
                evidence=tuple(part for part in event.evidence if math.isfinite(part.weight)),
            )
        )
        for event in events
    ]


def link_to(video: str, page: str | None) -> str | None:
    """The way from the page's folder to the video, unless it would spell out the user's folders.

    It would if it goes down through several from the root, or from the home folder or one above it.
    """
    if page is not None and storage.is_remote(page):
        return None
    target, folder = Path(os.path.abspath(video)), Path(os.path.abspath(page or "page.html")).parent
    for climbs, shared in enumerate([folder, *folder.parents]):
        if target.is_relative_to(shared):
            descent = target.relative_to(shared).parts
            top = shared == shared.parent or Path(os.path.expanduser("~")).is_relative_to(shared)
            return None if top and len(descent) > 2 else "/".join([".."] * climbs + [*descent])
    return None  # On another drive


def _video(path: str | None, page: str | None) -> tuple[str, dict[str, str]]:
    """The video in base64; or else its address, and what to say if nothing plays."""
    if path is None:
        return "", {"missing": "This page has no video."}
    with storage.open_read(path) as file:
        file.seek(0, os.SEEK_END)
        size = file.tell()
    if size <= MAX_EMBEDDED_BYTES:
        return base64.b64encode(from_zero(storage.read_bytes(path))).decode(), {}
    too_large = f"it has {size / 1e6:,.0f} MB and a page embeds {MAX_EMBEDDED_BYTES / 1e6:.0f}"
    name = one_line(os.path.basename(path))
    source = {"missing": f"{name} is too large to embed, and cannot be played from here."}
    if storage.is_remote(path):
        logger.warning("%s: %s; the page will ask for a local copy", path, too_large)
        return "", source
    if link := link_to(path, page):
        logger.warning("%s: %s, so the page links to this file as %s", path, too_large, link)
    else:
        logger.warning("%s: %s; put it beside the page, which names none of your folders", path, too_large)
    return "", source | {"source": quote(os.fsencode(link or os.path.basename(path)))}
