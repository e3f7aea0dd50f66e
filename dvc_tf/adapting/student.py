"""The costly part of adapting, done once for each video: all that the frozen networks make of it."""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from dvc_tf import storage
from dvc_tf.adapting import cache
from dvc_tf.adapting.cache import Lesson, Said, Seen, Study
from dvc_tf.adapting.labels import Label, Video
from dvc_tf.captioning.pretrained import adapted, wording
from dvc_tf.captioning.pretrained.adaptation import Base
from dvc_tf.captioning.pretrained.captioner import load_models
from dvc_tf.captioning.pretrained.describer import Request, Wishes
from dvc_tf.captioning.pretrained.drafts import END
from dvc_tf.captioning.pretrained.finder import Finder
from dvc_tf.captioning.pretrained.local import plain_tokens
from dvc_tf.captioning.pretrained.narrator import Asking, Narrator
from dvc_tf.captioning.pretrained.pace import Footage, Piece
from dvc_tf.captioning.pretrained.scan import Frame
from dvc_tf.captioning.pretrained.scenes import Scene
from dvc_tf.captioning.pretrained.takes import Stretch
from dvc_tf.hub.smolvlm import Cache

ALTERNATIVES = 16
SENTENCES_AT_ONCE = 20


class Student:
    """Fills the cache in `folder`. Threads may share it."""

    def __init__(self, base: Base, folder: str) -> None:
        self.models, self._folder = load_models(base.name, None, Wishes(), base.revision), folder
        assert self.models.local is not None
        self.model = self.models.local

    def study(self, video: Video) -> None:
        """Only what the cache lacks: a new sentence for a known event needs no look at the video."""
        path = video.study_file(self._folder)
        if not _is_watched(self._folder, video):
            cache.write_study(path, self._watch(video))
        for lesson, label in zip(cache.read_study(path).lessons, video.labels, strict=True):
            if lesson.stem and (new := unread(self._folder, lesson.stem, label)):
                seen = cache.read_seen(self._folder, lesson.stem)
                past = adapted.read_prompt(self.model, seen.prompt())
                self._add_sentences(lesson.stem, new, int(seen.tokens[-1]), past)

    def _watch(self, video: Video) -> Study:
        scenes, found, pieces = self._scenes(video)
        narrator, lessons = Narrator(self.models, video.path, ()), []
        for scene, label in zip(scenes, video.labels, strict=True):
            plan = narrator.plan(scene, look_for_people=video.held_out)
            stem, before, nobody, known = None, "", False, ""
            if request := narrator.for_adapter(scene, plan):
                stem = cache.name_of(video.digest, label.start, label.end, scene.times, request.measured)
                nobody, known = request.nobody, request.measured
                if not storage.exists(cache.seen_file(self._folder, stem)):
                    self._see(stem, request, narrator.row(scene, request), label)
            if video.held_out:
                if isinstance(plan, Asking):
                    plan = narrator.chosen(scene, plan, self.models.describer.describe(plan.request))
                before = narrator.record(scene, plan).sentence
            lessons.append(Lesson(stem, scene.footage, before, nobody, known))
        return Study(lessons, [(scene.start, scene.end, scene.idle) for scene in found], pieces)

    def _scenes(self, video: Video) -> tuple[list[Scene], list[Scene], list[tuple[Footage, Piece]]]:
        """In one pass: the labels' scenes, the no-training mode's own, and the rows that it has cut."""
        finder = Finder(self.models.encode, self.models.detect, video.path, video.duration)
        found: list[Scene] = []
        pieces: list[tuple[Footage, Piece]] = []
        scanned: list[Frame] = []

        def note(footage: Footage, piece: Piece) -> list[int]:
            pieces.append((footage, piece))
            return piece.cuts

        def stretches() -> Iterator[Stretch]:
            for stretch in finder.stretches():
                found.extend(finder.within(stretch, "normal", note, scanned))
                yield stretch

        passing = stretches()
        scenes = list(finder.given([label[:2] for label in video.labels], passing, scanned))
        collections.deque(passing, maxlen=0)  # Those after the last label
        return scenes, found, pieces

    def _see(self, stem: str, request: Request, row: np.ndarray, label: Label) -> None:
        prompt = adapted.prompt_of(self.model, request, Wishes())
        past = adapted.read_prompt(self.model, prompt)
        self._add_sentences(stem, unread(self._folder, stem, label), prompt.tokens[-1], past)
        top = np.stack(past[-2 * self.model.adapted_layers :]).astype(np.float16)
        cache.write_seen(
            self._folder, stem, Seen(np.array(prompt.tokens), np.stack(prompt.pictures), row, top)
        )

    def _add_sentences(self, stem: str, sentences: Sequence[str], first_token: int, past: Cache) -> None:
        said: list[Said] = []
        for first in range(0, len(sentences), SENTENCES_AT_ONCE):
            said += self._read(sentences[first : first + SENTENCES_AT_ONCE], first_token, past)
        cache.add_said(self._folder, stem, said)

    def _read(self, sentences: Sequence[str], first_token: int, past: Cache) -> Iterator[Said]:
        """The sentences are branches of one sequence: each sees the prompt, and its own earlier tokens."""
        end = self.model.encode(END)
        written = [plain_tokens(self.model, f" {wording.sentence(text)}") + end for text in sentences]
        tokens = [token for targets in written for token in (first_token, *targets[:-1])]
        lengths, size = [*map(len, written)], past[0].shape[1]
        owners = np.repeat(np.arange(len(sentences)), lengths)
        earlier = np.tril(owners[:, None] == owners)
        visible = np.hstack([np.ones((len(tokens), size), bool), earlier])
        states, log_probs = self.model.trace(tokens, size + earlier.sum(1) - 1, visible, past)
        count = min(ALTERNATIVES, log_probs.shape[1])
        likeliest = np.argpartition(log_probs, -count)[:, -count:]
        theirs = np.take_along_axis(log_probs, likeliest, 1)
        edges = itertools.pairwise(np.cumsum([0, *lengths]))
        for text, targets, (low, high) in zip(sentences, written, edges, strict=True):
            true = log_probs[np.arange(low, high), targets]
            own = slice(low, high)
            yield Said(np.array(text), np.array(targets), states[own], true, likeliest[own], theirs[own])


def unread(folder: str, stem: str, label: Label) -> list[str]:
    known = cache.read_said(folder, stem)
    return [sentence for sentence in dict.fromkeys(label.sentences) if sentence not in known]


def _is_watched(folder: str, video: Video) -> bool:
    if not storage.exists(path := video.study_file(folder)):
        return False
    stems = [lesson.stem for lesson in cache.read_study(path).lessons if lesson.stem]
    return all(storage.exists(cache.seen_file(folder, stem)) for stem in stems)


def is_studied(folder: str, video: Video) -> bool:
    if not _is_watched(folder, video):
        return False
    pairs = zip(cache.read_study(video.study_file(folder)).lessons, video.labels, strict=True)
    return not any(lesson.stem and unread(folder, lesson.stem, label) for lesson, label in pairs)
