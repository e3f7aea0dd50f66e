"""A message's pictures as one, for a server that would refuse or drop some of several."""

import base64
import io
import math
from typing import Any

from PIL import Image

LONGEST_SIDE = 1024
GAP = 4

Parts = list[dict[str, Any]]


def picture(image: Image.Image) -> dict[str, Any]:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=88)
    url = "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


def count(parts: Parts) -> int:
    return sum(part["type"] == "image_url" for part in parts)


def joined(parts: Parts) -> Parts:
    """All the text, and then the one picture: of a message that is too long, Ollama keeps the last parts."""
    if count(parts) < 2:
        return parts
    lines = ["The picture holds the frames as panels, row by row. Speak of the video, not of the panels."]
    panels: list[Image.Image] = []
    for part in parts:
        if part["type"] == "image_url":
            panels.append(Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1]))))
        lines.append(part.get("text", f"(panel {len(panels)})"))
    columns = math.ceil(math.sqrt(len(panels)))
    width, height = max(p.width for p in panels) + GAP, max(p.height for p in panels) + GAP
    sheet = Image.new("RGB", (columns * width - GAP, math.ceil(len(panels) / columns) * height - GAP))
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % columns * width, index // columns * height))
    sheet.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return [{"type": "text", "text": "\n".join(lines)}, picture(sheet)]
