"""One self-contained HTML page: the video, a timeline of its events, and their sentences."""

import base64
import hashlib
import html
import logging
import math
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from dvc_tf import storage
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event, Evidence
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import clock, cues, one_line

logger = logging.getLogger("dvc_tf.writers")

MAX_EMBEDDED_BYTES = 50_000_000
COLOURS = 6
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


def page(captions: Captions) -> str:
    """The page's HTML. A video of up to MAX_EMBEDDED_BYTES is embedded, and a larger one is linked."""
    title, video = captions.only()
    duration, video_path = video.duration or 0, video.video_path
    found, true = cues(video.events, finish=True), cues(video.truth)
    span = max(float(duration), 0.001, *(cue.end for cue in found + true))
    groups = [("found", "Captions", found), *([("true", "True events", true)] if true else [])]
    style, script = (
        resources.files(__package__).joinpath(n).read_text("utf-8") for n in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; media-src blob: file:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    )
    player, data = _player(video_path)
    tracks = "".join(_track(kind, name, group, span) for kind, name, group in groups)
    lists = "".join(_list(kind, name, group) for kind, name, group in groups)
    count = f"{len(found)} event{'' if len(found) == 1 else 's'}"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_escape(title)}</title>
<style>{style}</style>
</head>
<body>
<header><h1 dir="auto">{_escape(title)}</h1><p>{count} in {clock(duration)}</p></header>
<main>
<div class="stage">
{player}
<div class="card">
<div id="timeline" data-span="{span}">{_ruler(span)}{tracks}<div id="playhead"></div></div>
</div>
</div>
<div class="lists">{lists}</div>
</main>
{data}<script>{script}</script>
</body>
</html>
"""


def _escape(text: str) -> str:
    return html.escape(one_line(text))


def _player(path: PathLike | None) -> tuple[str, str]:
    """The player, and the element that holds an embedded video's bytes."""
    source, data, note = "", "", ""
    if path is not None:
        with storage.open_read(path) as file:
            file.seek(0, os.SEEK_END)
            size = file.tell()
        if size <= MAX_EMBEDDED_BYTES:
            encoded = base64.b64encode(storage.read_bytes(path)).decode()
            data = f'<script id="video-data" type="application/octet-stream">{encoded}</script>\n'
        else:
            too_large = f"it has {size / 1e6:,.0f} MB and a page embeds {MAX_EMBEDDED_BYTES / 1e6:.0f}"
            if storage.is_remote(path):
                logger.warning("%s: %s; the page will ask for a local copy", path, too_large)
            else:
                logger.warning("%s: %s, so the page links to this file", path, too_large)
                source = f' src="{_escape(Path(path).absolute().as_uri())}"'
            note = f"{os.path.basename(path)} is too large to embed, and cannot be played from here."
    notice = "This page has no video." if path is None else note
    return (
        f'<div class="card" id="player"><video controls playsinline preload="auto"{source}></video>'
        f'<p id="notice" hidden><span>{_escape(notice)}</span> '
        '<label>Choose a video file<input type="file" accept="video/*"></label></p>'
        '<p id="now" dir="auto"></p></div>',
        data,
    )


def _ruler(span: float) -> str:
    step = next((step for step in _TICK_SECONDS if span / step <= 8), 3600 * math.ceil(span / 8 / 3600))
    times = (index * step for index in range(math.ceil(0.94 * span / step)))
    ticks = (
        f'<span style="left:{time / span:.3%}">{clock(time, decimals=int(step < 1))}</span>' for time in times
    )
    return f'<div class="ruler">{"".join(ticks)}</div>'


def _attributes(kind: str, index: int, cue: Event, role: str) -> str:
    colour = f"c{index % COLOURS}" if kind == "found" else "true"
    return (
        f'class="{role} {colour}" data-event="{kind}-{index}" data-start="{cue.start}" data-end="{cue.end}"'
    )


def _times(cue: Event) -> str:
    return f"{clock(cue.start, decimals=1)} – {clock(cue.end, decimals=1)}"


def _track(kind: str, name: str, group: Sequence[Event], span: float) -> str:
    """Bars in lanes, so that events which overlap in time do not hide one another."""
    lane_ends: list[float] = []
    bars = []
    for index, cue in enumerate(group):
        lane = next((lane for lane, end in enumerate(lane_ends) if end <= cue.start), len(lane_ends))
        lane_ends[lane : lane + 1] = [cue.end]
        place = f"left:{cue.start / span:.3%};width:{(cue.end - cue.start) / span:.3%};--lane:{lane}"
        sentence = _escape(cue.sentence)
        bars.append(
            f'<button {_attributes(kind, index, cue, "bar")} style="{place}" '
            f'title="{_times(cue)} {sentence}"><span dir="auto">{sentence}</span></button>'
        )
    return f'<h2>{name}</h2><div class="track" style="--lanes:{max(1, len(lane_ends))}">{"".join(bars)}</div>'


def _list(kind: str, name: str, group: Sequence[Event]) -> str:
    items = "".join(
        f"<li {_attributes(kind, index, cue, 'event')}><button><time>{_times(cue)}</time>"
        f'<span class="sentence" dir="auto">{_escape(cue.sentence)}</span></button>'
        f"{_evidence(cue.evidence)}</li>\n"
        for index, cue in enumerate(group)
    )
    legend = ""
    if any(cue.evidence for cue in group):
        legend = "<p>Under each: the sentences that it summarizes, shaded by attention.</p>"
    return f'<section id="{kind}"><h2>{name}</h2>{legend}<ol>{items}</ol></section>'


def _evidence(evidence: Sequence[Evidence]) -> str:
    """Segments that got the same sentence are shown once, with their attention added up."""
    weights: dict[str, float] = {}
    for sentence, weight in evidence:
        if sentence.strip():
            weights[sentence] = weights.get(sentence, 0) + (float(weight) if 0 < weight < math.inf else 0)
    if not weights:
        return ""
    most = max(weights.values()) or 1
    items = (
        f'<li style="--weight:{weight / most:.3f}"><span dir="auto">{_escape(sentence)}</span>'
        f"<b>{weight:.0%}</b></li>"
        for sentence, weight in weights.items()
    )
    return f'<ul class="evidence">{"".join(items)}</ul>'
