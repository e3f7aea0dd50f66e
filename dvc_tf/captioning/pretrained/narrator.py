"""Decide for each event of one video who tells it: the measurements, short questions, or a describer."""

import collections
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import account, boxes, choice, witness, wording
from dvc_tf.captioning.pretrained.account import Told
from dvc_tf.captioning.pretrained.describer import MAX_CHARACTERS, Declined, Describer, Request
from dvc_tf.captioning.pretrained.facts import Facts
from dvc_tf.captioning.pretrained.scan import shrunk, unit
from dvc_tf.captioning.pretrained.scenes import Scene
from dvc_tf.captioning.pretrained.watch import Detect
from dvc_tf.captioning.pretrained.witness import Memory, Witness
from dvc_tf.hub.smolvlm import SmolVlm
from dvc_tf.media import decode
from dvc_tf.media.encoders import Encode, EncodeText
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event, Evidence

logger = logging.getLogger("dvc_tf.caption")

REMEMBERED_EVENTS = 32
LOOKS_ALIKE, SAME_PICTURE = 0.75, 0.95
"""Cosines between two events' rows."""
SOMEBODY, SURELY = 0.5, 0.9
"""The detector's scores from which a describer may speak of a person, and from which we do."""
UNSURE = 2 / 3
"""An event with a lower score is marked."""
WORTH_SAYING = 0.6
"""Before a steady camera, what was measured takes the place of a draft with a lower score."""
HAND = Evidence("hand", 0.5)
NOT_DESCRIBED = Told(wording.NOT_DESCRIBED, 0.0)


class Asking(NamedTuple):
    """A request to the describer, and what is said without it."""

    request: Request
    fallback: Told | None = None


Plan = Told | Asking


class Models(NamedTuple):
    """`encode` and `encode_text` are the two sides of one encoder. Only the `local` model is a `witness`."""

    encode: Encode
    encode_text: EncodeText
    detect: Detect
    describer: Describer
    witness: Witness | None = None
    local: SmolVlm | None = None


class Narrator:
    def __init__(self, models: Models, path: PathLike, speech: Sequence[Event]) -> None:
        self._models, self._path, self._speech = models, path, speech
        self._wishes = models.describer.wishes
        self._usual = self._wishes.english and self._wishes.prompt is None
        self._past: collections.deque[tuple[Scene, Told]] = collections.deque(maxlen=REMEMBERED_EVENTS)
        self._take, self._memory = -1, Memory()
        self._reel = decode.Reel(path)
        self._shown: dict[float, np.ndarray] = {}
        self._close_up = np.zeros(0)

    def plan(self, scene: Scene, look_for_people: bool = True) -> Plan:
        """The event's sentence, or what to ask the describer for it."""
        heard = self._heard(scene)
        times = sorted({*scene.times, *(view.time for view in (scene.facts.views if scene.facts else ()))})
        self._shown = {time: shrunk(frame) for time, frame in self._reel.at(times)}
        if scene.facts is None:
            return self._plan_edited(scene, heard, look_for_people)
        if scene.facts.take != self._take:
            self._take, self._memory = scene.facts.take, Memory()
        return (self._plan_idle if scene.idle else self._plan_running)(scene, scene.facts, heard)

    def for_adapter(self, scene: Scene, plan: Plan) -> Request | None:
        """What an adapter is asked after `plan`. Before a running camera, it rewords what is known."""
        if scene.facts is None:
            return plan.request if isinstance(plan, Asking) else None
        if scene.idle:
            return None
        known = plan.request.measured if isinstance(plan, Asking) else plan.sentence
        nobody = isinstance(plan, Asking) and plan.request.nobody
        request = Request([self._close_up], [0.0], scene.end - scene.start, speech=self._heard(scene))
        return request._replace(nobody=nobody, measured=known)

    def row(self, scene: Scene, request: Request) -> np.ndarray:
        """It stands for the request's frames."""
        if scene.row is not None:
            return scene.row
        return unit(np.mean(list(self._models.encode(request.frames)), 0))

    def _heard(self, scene: Scene) -> str:
        heard = " ".join(e.sentence for e in self._speech if scene.start <= (e.start + e.end) / 2 < scene.end)
        return heard if len(heard) <= MAX_CHARACTERS else heard[:MAX_CHARACTERS] + " ..."

    def _plan_edited(self, scene: Scene, heard: str, look_for_people: bool) -> Plan:
        alike = [
            (float(scene.row @ other.row), told)
            for other, told in self._past
            if scene.row is not None and other.row is not None and other.idle == scene.idle
        ]
        cosine, earlier = max(alike, key=lambda pair: pair[0], default=(0.0, NOT_DESCRIBED))
        if scene.idle and cosine >= SAME_PICTURE and not heard:
            return earlier
        request = self._request(scene, boxes.WHOLE, heard)
        nobody = look_for_people and not any(map(self._shows_somebody, request.frames))
        return Asking(
            request._replace(earlier=earlier.sentence if cosine >= LOOKS_ALIKE else "", nobody=nobody)
        )

    def _plan_running(self, scene: Scene, facts: Facts, heard: str) -> Plan:
        frames = self._frames([view.time for view in facts.views], facts.border)
        close_up = self._close_up = witness.crop(frames[0], facts.views[0].box)
        somebody = facts.person is not None or (facts.peopled and self._shows_somebody(close_up, SURELY))
        measured, part = account.measured(facts), facts.border
        if (asked := self._models.witness) and self._wishes.prompt is None:
            if facts.person is None and (facts.taken or facts.put):
                return measured
            mover = None if somebody or not facts.steady else asked.mover(close_up)
            if mover and mover.sentence == "person":
                likely = facts.peopled and mover.weight >= account.NAMED
                mover, somebody = None, likely or self._shows_somebody(close_up)
            if somebody:
                hint = "".join(f"{line}\n" for line in wording.background(self._wishes.context, heard))
                if answers := asked.account(facts, frames, close_up, self._memory, hint):
                    return account.of_a_person(facts, answers)
                mover = HAND
            measured = account.measured(facts._replace(person=None), mover)
            if facts.taken or facts.put or (not mover and facts.steady and (facts.small or facts.peopled)):
                return measured
            somebody = somebody or (mover is not None and mover.sentence == HAND.sentence)
            if facts.small:
                around = boxes.union([view.box for view in facts.views])
                part = boxes.within(boxes.widened(around, frames[0], 1.3, 0.5), facts.border)
        request = self._request(scene, part, heard)
        if not facts.steady:
            somebody = somebody or any(map(self._shows_somebody, request.frames))
        request = request._replace(earlier=self._last_of(facts), nobody=not (somebody or facts.others))
        return Asking(request._replace(measured=measured.sentence, close_up=close_up), measured)

    def _plan_idle(self, scene: Scene, facts: Facts, heard: str) -> Plan:
        """A scene in which things happen need not be described. A picture in which nothing ever does is."""
        measured = account.measured(facts)
        if self._usual and facts.lively:
            return measured
        if self._past and not heard:
            last, told = self._past[-1]
            if last.idle and last.facts and last.facts.take == facts.take and last.end == scene.start:
                return told
        request = self._request(scene, facts.border, heard)
        return Asking(request._replace(nobody=not self._shows_somebody(request.frames[0])), measured)

    def chosen(self, scene: Scene, asking: Asking, drafts: list[str] | Declined) -> Told:
        """The best of the describer's drafts or, if none is fit, what was measured."""
        request, fallback = asking.request, asking.fallback if self._usual else None
        if isinstance(drafts, Declined):
            logger.warning(
                "%s: no sentence for %.1f to %.1f s: %s", self._path, scene.start, scene.end, drafts
            )
            return fallback or NOT_DESCRIBED
        if self._usual and request.nobody:
            drafts = [draft for draft in drafts if not wording.speaks_of_people(draft)]
        if not drafts:
            return fallback or NOT_DESCRIBED
        row = self.row(scene, request)
        told = Told(*choice.choose(drafts, row, self._models.encode_text, request, self._wishes))
        if not (fallback and scene.facts and self._models.witness):
            return told
        if told.score < WORTH_SAYING and scene.facts.steady:
            return fallback
        return told._replace(
            sentence=wording.with_passage(told.sentence, scene.facts.way, scene.facts.through)
        )

    def record(self, scene: Scene, told: Told) -> Event:
        self._past.append((scene, told))
        rated = told.score != choice.UNKNOWN_SCORE or bool(told.evidence)
        return Event(scene.start, scene.end, *told, unsure=rated and told.score < UNSURE)

    def _request(self, scene: Scene, part: np.ndarray, heard: str) -> Request:
        times = [time - scene.start for time in scene.times]
        return Request(self._frames(scene.times, part), times, scene.end - scene.start, scene.idle, heard)

    def _frames(self, times: Sequence[float], part: np.ndarray) -> list[np.ndarray]:
        return [np.ascontiguousarray(boxes.cut(self._shown[time], part)) for time in times]

    def _shows_somebody(self, frame: np.ndarray, least: float = SOMEBODY) -> bool:
        return any(one.kind == "person" and one.score >= least for one in self._models.detect(frame))

    def _last_of(self, facts: Facts) -> str:
        """The last sentence about someone who wore the same colours."""
        for other, told in reversed(self._past):
            known = other.facts and other.facts.person
            if facts.person and known and known.colours @ facts.person.colours >= witness.SAME_COLOURS:
                return told.sentence
        return ""
