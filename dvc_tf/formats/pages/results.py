"""A search's results as one HTML page with no script: a picture of each, which plays at a click."""

import base64
import io
import logging
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import jinja2
from PIL import Image

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.cues import clock, one_line
from dvc_tf.formats.pages.page import MAX_EMBEDDED_BYTES, link_to
from dvc_tf.media.clips import write_clip
from dvc_tf.media.decode import frames_at

logger = logging.getLogger(__name__)

SIDE, QUALITY = 640, 27
LONGEST_EMBEDDED_SECONDS = 120

_templates = jinja2.Environment(loader=jinja2.PackageLoader("dvc_tf", ""), autoescape=True)


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _picture(moment: Any) -> bytes:
    [(_, pixels)] = frames_at(moment.path, [(moment.start + moment.end) / 2])
    picture, data = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((SIDE, SIDE))
    picture.save(data, "JPEG", quality=70)
    return data.getvalue()


def _small_clip(moment: Any) -> bytes:
    with storage.temporary_folder() as folder:
        write_clip(moment.path, moment.start, moment.end, file := os.path.join(folder, "clip"), SIDE, QUALITY)
        return storage.read_bytes(file)


def _linked(moment: Any, page: str) -> str:
    """The address of its clip, or else of its span in the video."""
    file, span = (moment.clip, "") if moment.clip else (moment.path, f"#t={moment.start},{moment.end}")
    link = None if storage.is_remote(file) else link_to(file, page)
    return "./" + quote(os.fsencode(link or os.path.basename(file))) + span


def results_page(text: str, moments: Sequence[Any], place: str) -> str:
    """Of what `search` returns. A small clip of each result is embedded, as far as MAX_EMBEDDED_BYTES go."""
    results, room, linked = [], MAX_EMBEDDED_BYTES, 0
    for moment in progress.bar("Making the page", iterable=moments, unit="result", delay=2):
        result = {
            "video": one_line(moment.video),
            "span": " – ".join(clock(time, decimals=1) for time in (moment.start, moment.end)),
            "score": moment.score,
            "matched": moment.matched,
        }
        try:
            if moment.path is not None:
                result["picture"] = _address("image/jpeg", _picture(moment))
                is_short = moment.end - moment.start <= LONGEST_EMBEDDED_SECONDS
                if room > 0 and is_short and (room := room - len(clip := _small_clip(moment))) >= 0:
                    result["source"] = _address("video/mp4", clip)
                else:
                    result["source"], linked = _linked(moment, place), linked + 1
        except DvcError as error:
            logger.warning("%s; the page cannot play it", error)
        results.append(result)
    if linked:
        logger.warning("%s: %d results are too large to embed, so it links to their files", place, linked)
    return _templates.get_template("formats/pages/results.html").render(text=one_line(text), results=results)
