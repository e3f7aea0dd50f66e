"""Caption a video with pretrained models, in memory that hardly grows with its length."""

import dataclasses
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.pool import ThreadPool

import numpy as np

from dvc_tf import progress
from dvc_tf.captioning.pretrained import choice, facts, wording
from dvc_tf.captioning.pretrained.adaptation import Adaptation
from dvc_tf.captioning.pretrained.adapted import Adapted, prompt_of
from dvc_tf.captioning.pretrained.describer import Declined, Request
from dvc_tf.captioning.pretrained.finder import Finder
from dvc_tf.captioning.pretrained.narrator import LOOKS_ALIKE, SAME_PICTURE, Asking, Models, Narrator, Plan
from dvc_tf.captioning.pretrained.pace import Footage, Piece
from dvc_tf.captioning.pretrained.scenes import Scene
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event

logger = logging.getLogger("dvc_tf.caption")

SAME_MEANING = 0.93
"""The cosine between two sentences' rows."""


class Pipeline:
    def __init__(
        self,
        models: Models,
        detail: str = "normal",
        skip_idle: bool = False,
        adaptation: Adaptation | None = None,
    ) -> None:
        self._models, self._detail, self._skip_idle, self._adaptation = models, detail, skip_idle, adaptation
        self._adapted: dict[Footage, Adapted] = {}
        self._paced: list[Footage] = []
        if adaptation is not None:
            settings, rarities = adaptation.settings, adaptation.rarities
            self._paced = settings.cuts
            if models.local is not None and rarities is not None:
                adapted = Adapted(
                    models.local, models.encode_text, adaptation.adapter, settings.max_tokens, rarities
                )
                self._adapted = dict.fromkeys(settings.describes, adapted)

    def find(self, path: PathLike, duration: float, spans: np.ndarray | None = None) -> Iterator[Scene]:
        """The events that cover the video, or one for each of `spans` [E, 2]."""
        finder = Finder(self._models.encode, self._models.detect, path, duration)
        if spans is not None:
            return finder.given(spans.tolist())
        return (scene for scene in finder.find(self._detail, self._recut) if not self._is_skipped(scene))

    def _recut(self, footage: Footage, piece: Piece) -> list[int]:
        if self._adaptation is None or footage not in self._paced:
            return piece.cuts
        return self._adaptation.recut(self._detail, piece)

    def _is_skipped(self, scene: Scene) -> bool:
        pace = self._adaptation.settings.pace if self._adaptation else None
        learnt = pace is not None and pace.skip_idle and scene.footage == "running"
        return scene.idle and (self._skip_idle or learnt)

    def caption(
        self,
        path: PathLike,
        duration: float,
        found: Iterable[Scene],
        given: bool = False,
        speech: Sequence[Event] = (),
    ) -> Iterator[Event]:
        """Each event as soon as it is known. Neighbours that mean the same are one, unless `given`."""
        with progress.bar(os.path.basename(path), duration, bar_format=progress.SHARE) as bar:
            described = self._describe(Narrator(self._models, path, speech), found)
            if not given and self._detail != "fine":
                described = self._merge(described)
            event = None
            for _, event in described:
                bar.update(max(0.0, event.end - bar.n))
                yield event
        if event is None:
            why = "--skip-idle leaves" if self._skip_idle else "a model whose labels skip such rests finds"
            logger.warning("%s: nothing moves in it, so %s no event", path, why)

    def _describe(self, narrator: Narrator, found: Iterable[Scene]) -> Iterator[tuple[Scene, Event]]:
        """In waves of requests, each of which knows only the earlier waves, so that a rerun asks the same."""
        stream = iter(found)
        while wave := list(itertools.islice(stream, self._models.describer.at_once)):
            plans: list[Plan] = [self._plan(narrator, scene) for scene in wave]
            requests = [plan.request for plan in plans if isinstance(plan, Asking)]
            if len(requests) > 1:
                with ThreadPool(len(requests)) as pool:  # Unlike an executor, it does not hold up Ctrl-C.
                    answers = iter(pool.map(self._drafts, requests))
            else:
                answers = map(self._drafts, requests)
            for scene, plan in zip(wave, plans, strict=True):
                told = narrator.chosen(scene, plan, next(answers)) if isinstance(plan, Asking) else plan
                yield scene, narrator.record(scene, told)

    def _plan(self, narrator: Narrator, scene: Scene) -> Plan:
        plan, adapted = narrator.plan(scene), self._adapted.get(scene.footage)
        if adapted is None or (request := narrator.for_adapter(scene, plan)) is None:
            return plan
        prompt = prompt_of(adapted.model, request, self._models.describer.wishes)
        return adapted.tell(prompt, narrator.row(scene, request), request.nobody, request.measured) or plan

    def _drafts(self, request: Request) -> list[str] | Declined:
        try:
            return self._models.describer.describe(request)
        except Declined as error:
            return error

    def _merge(self, described: Iterable[tuple[Scene, Event]]) -> Iterator[tuple[Scene, Event]]:
        """The longer one's words stand."""
        held = None
        for scene, event in described:
            if held is not None and self._same(*held, scene, event):
                longer = max(held, (scene, event), key=lambda pair: pair[1].end - pair[1].start)
                scene, event = longer[0], dataclasses.replace(longer[1], start=held[1].start, end=event.end)
            elif held is not None:
                yield held
            held = scene, event
        if held is not None:
            yield held

    def _same(self, scene: Scene, event: Event, next_scene: Scene, next_event: Event) -> bool:
        if event.end != next_event.start or scene.idle != next_scene.idle:
            return False
        is_rest = scene.idle and scene.footage == "running"
        if scene.footage in self._paced and not is_rest:  # The user's own events may be told alike.
            return False
        sentences = event.sentence, next_event.sentence
        if scene.row is None or next_scene.row is None:
            first, second = scene.facts, next_scene.facts
            if first is None or second is None or first.take != second.take:
                return False
            return scene.idle or (sentences[0] == sentences[1] and facts.goes_on(first, second))
        cosine = scene.row @ next_scene.row
        if scene.idle and cosine >= SAME_PICTURE:
            return True
        if cosine >= LOOKS_ALIKE:
            encode_text, wishes = self._models.encode_text, self._models.describer.wishes
            one, other = (choice.meaning(text, encode_text, wishes, scene.row) for text in sentences)
            if one @ other >= SAME_MEANING:
                return True
        return cosine >= LOOKS_ALIKE - 0.25 and wording.say_the_same(*sentences)
