"""What adapting has gained, in plain words and as a page with sentences from before and after."""

import base64
import io
import math
from collections.abc import Sequence

import jinja2
from PIL import Image

from dvc_tf.adapting.pacing import Paced
from dvc_tf.adapting.teaching import Taught
from dvc_tf.adapting.verdict import Comparison, Verdict
from dvc_tf.captioning.pretrained.pace import Footage
from dvc_tf.media import decode

SAMPLES, FRAMES, SIDE = 40, 3, 200
FEW_EVENTS = 50
FOOTAGE: dict[Footage, str] = {"edited": "edited video", "running": "a running camera"}

_templates = jinja2.Environment(loader=jinja2.PackageLoader("dvc_tf.adapting", ""), autoescape=True)


def _change(before: float, after: float) -> str:
    return f"{100 * before:.1f} to {100 * after:.1f}"


def of_sentences(taught: Taught | None) -> list[str]:
    if taught is None:
        return ["The model writes as without training, since too few labelled events show any movement."]
    lines = [_of_footage(FOOTAGE[kind], verdict) for kind, verdict in taught.verdicts.items()]
    for kind in sorted(FOOTAGE.keys() - taught.verdicts.keys()):
        lines.append(f"For {FOOTAGE[kind]} there are too few labels, so it writes as without training.")
    if any(verdict.events < FEW_EVENTS for verdict in taught.verdicts.values()):
        lines.append(f"With under {FEW_EVENTS} held-out events, much of this can be luck.")
    return lines


def _of_footage(footage: str, verdict: Verdict) -> str:
    events, metric, before, after, _ = verdict
    if verdict.has_gained:
        outcome = "are nearer to your labels, so the model keeps what it learnt of them."
    elif verdict.has_gained_words:
        outcome = "took up your words but grew vaguer, so the model writes as without training."
    else:
        outcome = "did not gain enough, so the model writes as without training. More labels may help."
    return (
        f"The sentences for {footage} {outcome} On {events} held-out events, {metric} went from "
        f"{_change(before.words, after.words)}, and telling them apart from "
        f"{_change(before.telling, after.telling)}."
    )


def of_events(paced: Paced | None) -> str:
    if paced is None:
        return (
            "The model finds events as without training, since fewer than two videos are checked throughout."
        )
    change = _change(paced.before, paced.after)
    figures = f"On {paced.videos} videos, each left out of the choice, the cuts' F1 went from {change}."
    if not paced.has_gained:
        return f"The events did not gain enough, so the model finds them as without training. {figures}"
    way = "a trained proposer" if paced.proposer else "cuts that are set to them"
    return f"The events are nearer to yours, of about {paced.pace.seconds:.0f} s, by {way}. {figures}"


def _pictures(one: Comparison) -> list[str]:
    start, end, _ = one.label
    times = [start + (end - start) * (place + 0.5) / FRAMES for place in range(FRAMES)]
    pictures = []
    for _, frame in decode.frames_at(one.video.path, times):
        image, stream = Image.fromarray(frame), io.BytesIO()
        image.thumbnail((SIDE, SIDE))
        image.save(stream, "JPEG")
        pictures.append(base64.b64encode(stream.getvalue()).decode())
    return pictures


def page(name: str, lines: Sequence[str], comparisons: Sequence[Comparison]) -> str:
    shown = comparisons[:: max(math.ceil(len(comparisons) / SAMPLES), 1)]
    samples = [(one, _pictures(one)) for one in shown]
    return _templates.get_template("report.html").render(name=name, lines=lines, samples=samples)
