"""One self-contained HTML page: the video, a timeline of its events, and their sentences."""

import base64
import dataclasses
import hashlib
import logging
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from dvc_tf import storage
from dvc_tf.timeline import Event
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import clock, cues, one_line
from dvc_tf.writers.submission import entry, statement_entry
from dvc_tf.writers.time_stamps import from_zero

logger = logging.getLogger("dvc_tf.writers")

MAX_EMBEDDED_BYTES = 50_000_000

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("dvc_tf", ""), autoescape=True, keep_trailing_newline=True
)
_templates.filters["clock"] = clock
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}


def page(captions: Captions) -> str:
    """The page's HTML. A video of up to MAX_EMBEDDED_BYTES is embedded, and a larger one is linked."""
    name, video = captions.only()
    embedded, source = _video(video.video_path)
    view = {
        "name": one_line(name),
        "duration": video.duration and float(video.duration),
        "found": entries(cues(video.events, finish=not captions.verbatim)),
        "truth": entries(cues(video.truth)),
        "speech": None if video.speech is None else entries(cues(video.speech)),
        "summary": None if video.summary is None else [*map(statement_entry, video.summary)],
        **source,
    }
    return fill("writers/page", view, embedded=embedded)


def fill(name: str, view: dict[str, Any], **values: Any) -> str:
    """The template `name`.html, with its script and style after the timeline's. No other script may run."""

    def joined(*files: str) -> str:
        return "".join(_templates.get_template(file).render() for file in dict.fromkeys(files))

    script, style = joined("writers/timeline.js", f"{name}.js"), joined("writers/page.css", f"{name}.css")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _templates.get_template(f"{name}.html").render(
        view=view, script=script, style=style, digest=digest, **values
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


def _video(path: str | None) -> tuple[str, dict[str, str]]:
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
    logger.warning("%s: %s, so the page links to this file", path, too_large)
    return "", source | {"source": Path(path).absolute().as_uri()}
