"""Decide for each event of one video who tells it: the measurements, short questions, or a describer."""

import collections
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.pretrained import account, boxes, choice, finder, witness, wording
from dvc_tf.pretrained.account import Told
from dvc_tf.pretrained.describer import MAX_CHARACTERS, Declined, Describer, Request
from dvc_tf.pretrained.facts import Facts
from dvc_tf.pretrained.scenes import Scene
from dvc_tf.pretrained.watch import Detect
from dvc_tf.pretrained.witness import Memory, Witness
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event
from dvc_tf.video.encoders import Encode, EncodeText

logger = logging.getLogger("dvc_tf.caption")

REMEMBERED_EVENTS = 32
LOOKS_ALIKE, SAME_PICTURE = 0.75, 0.95
"""Cosines between two events' rows."""
SOMEBODY = 0.5
"""A sentence may speak of a person if the detector gives one this score."""
UNSURE = 0.6
"""An event with a lower score is marked."""
NOT_DESCRIBED = Told(account.NOT_DESCRIBED, 0.0)

Plan = Told | Request


class Models(NamedTuple):
    """`encode` and `encode_text` are the two sides of one encoder. Only the local model is a `witness`."""

    encode: Encode
    encode_text: EncodeText
    detect: Detect
    describer: Describer
    witness: Witness | None = None


class Narrator:
    def __init__(self, models: Models, path: PathLike, speech: Sequence[Event]) -> None:
        self._models, self._path, self._speech = models, path, speech
        self._wishes = models.describer.wishes
        self._past: collections.deque[tuple[Scene, Told]] = collections.deque(maxlen=REMEMBERED_EVENTS)
        self._take, self._memory = -1, Memory()

    def plan(self, scene: Scene) -> Plan:
        """The event's sentence, or what to ask the describer for it."""
        heard = " ".join(e.sentence for e in self._speech if scene.start <= (e.start + e.end) / 2 < scene.end)
        if len(heard) > MAX_CHARACTERS:
            heard = heard[:MAX_CHARACTERS] + " ..."
        if scene.facts is not None:
            return self._plan_running(scene, scene.facts, heard)
        alike = [
            (float(scene.row @ other.row), told)
            for other, told in self._past
            if other.row is not None and other.idle == scene.idle
        ]
        cosine, earlier = max(alike, key=lambda pair: pair[0], default=(0.0, NOT_DESCRIBED))
        if scene.idle and cosine >= SAME_PICTURE and not heard:
            return earlier
        request = self._request(scene, boxes.WHOLE, heard)
        nobody = not any(self._shows_somebody(frame) for frame in request.frames)
        return request._replace(earlier=earlier.sentence if cosine >= LOOKS_ALIKE else "", nobody=nobody)

    def _plan_running(self, scene: Scene, facts: Facts, heard: str) -> Plan:
        if facts.take != self._take:
            self._take, self._memory = facts.take, Memory()
        measured = account.measured(facts)
        if scene.idle:
            return self._plan_idle(scene, facts, heard, measured)
        frames = self._frames([view.time for view in facts.views], facts.border)
        close_up = witness.crop(frames[0], facts.views[0].box)
        somebody, part = facts.person is not None or facts.others > 0, facts.border
        if (asked := self._models.witness) and self._wishes.prompt is None:
            if facts.person is None and (facts.taken or facts.put):
                return measured
            mover = "person" if facts.person is not None else asked.mover(close_up) if facts.steady else "other"
            if mover == "person":
                hint = "".join(f"{line}\n" for line in wording.background(self._wishes.context, heard))
                if answers := asked.account(facts, frames, close_up, self._memory, hint):
                    return account.of_a_person(facts, answers)
                if facts.taken or facts.put:
                    return measured
            if mover is None and (facts.small or facts.peopled):
                return measured
            somebody = somebody or mover == "hand"
            if facts.small:
                around = boxes.union([view.box for view in facts.views])
                part = boxes.within(boxes.widened(around, frames[0], 1.3, 0.5), facts.border)
        request = self._request(scene, part, heard)
        nobody = not somebody and not (facts.steady is False and any(map(self._shows_somebody, request.frames)))
        return request._replace(
            earlier=self._last_of(facts), nobody=nobody, measured=measured.sentence, close_up=close_up
        )

    def _plan_idle(self, scene: Scene, facts: Facts, heard: str, measured: Told) -> Plan:
        """A scene in which things happen need not be described. A picture in which nothing ever does is."""
        usual = self._wishes.english and self._wishes.prompt is None
        if usual and facts.lively:
            return measured
        for other, told in reversed(self._past):
            if other.idle and other.facts and other.facts.take == facts.take and not heard:
                return told
        request = self._request(scene, facts.border, heard)
        return request._replace(nobody=not self._shows_somebody(request.frames[0]), measured=measured.sentence)

    def chosen(self, scene: Scene, request: Request, drafts: list[str] | Declined) -> Told:
        """The best of the describer's drafts or, if none is fit, what was measured."""
        measured = account.measured(scene.facts) if scene.facts else None
        if isinstance(drafts, Declined):
            logger.warning("%s: no sentence for %.1f to %.1f s: %s", self._path, scene.start, scene.end, drafts)
            return measured or NOT_DESCRIBED
        usual = self._wishes.english and self._wishes.prompt is None
        fit = [draft for draft in drafts if not (usual and request.nobody and wording.speaks_of_people(draft))]
        if measured and not fit:
            return measured
        row = scene.row
        if row is None:
            row = np.mean(list(self._models.encode(request.frames)), 0)
            row /= max(float(np.linalg.norm(row)), 1e-12)
        told = Told(*choice.choose(fit or drafts, row, self._models.encode_text, request, self._wishes))
        if not fit:
            return told._replace(score=min(told.score, 1 - UNSURE))
        if measured and scene.facts and self._models.witness and usual:
            if told.score < choice.UNKNOWN_SCORE:
                return measured
            return told._replace(sentence=wording.with_passage(told.sentence, scene.facts.way, scene.facts.arrives))
        return told

    def record(self, scene: Scene, told: Told) -> Event:
        self._past.append((scene, told))
        return Event(scene.start, scene.end, *told, unsure=told.score < UNSURE)

    def _request(self, scene: Scene, part: np.ndarray, heard: str) -> Request:
        times = [time - scene.start for time in scene.times]
        return Request(self._frames(scene.times, part), times, scene.end - scene.start, scene.idle, heard)

    def _frames(self, times: Sequence[float], part: np.ndarray) -> list[np.ndarray]:
        rising = sorted(times)
        frames = dict(zip(rising, finder.read(self._path, rising), strict=True))
        return [np.ascontiguousarray(boxes.cut(frames[time], part)) for time in times]

    def _shows_somebody(self, frame: np.ndarray) -> bool:
        return any(one.kind == "person" and one.score >= SOMEBODY for one in self._models.detect(frame))

    def _last_of(self, facts: Facts) -> str:
        """The last sentence about someone who wore the same colours."""
        for other, told in reversed(self._past):
            known = other.facts and other.facts.person
            if facts.person is not None and known is not None and known @ facts.person >= witness.SAME_COLOURS:
                return told.sentence
        return ""
