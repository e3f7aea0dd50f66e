"""A describer that runs SmolVLM here. It writes several sentences at once, for little more than one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import wording
from dvc_tf.captioning.pretrained.describer import Describer, Request, Wishes
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.hub.smolvlm import PICTURE, SmolVlm

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
QUESTION = "What is the main action? Answer with a short, simple sentence."
FIRST_WORDS = ("A", "An", "Two", "Three", "Several", "People", "Someone", "Children", "Men", "Women")
"""So that a sentence opens with who or what acts, and not with "The video shows"."""
STILL_QUESTION = "What is in view? Answer in one short sentence."
DRAFTS, ENOUGH_DRAFTS = 14, 10
"""Writing stops when enough have ended, since the longest drafts are seldom chosen."""
TEMPERATURE = 0.8
PLAUSIBLE = 3.0
"""Only tokens within this many nats of the likeliest are drawn."""
MAX_TOKENS, PROMPTED_TOKENS = 20, 60
END, AROUND = "<end_of_utterance>", "<fake_token_around_image>"
ANSWER = f"{END}\nAssistant:"
_COUNTS = ["one", "two", "three", "four"]


def check_wishes(wishes: Wishes) -> None:
    if not wishes.english:
        raise DvcError(
            f"the local model writes only English; for {wishes.language}, give a larger one with --endpoint"
        )


def around_frames(request: Request) -> list[str]:
    """The family's own prompt for a video: the text before each frame, and after the last."""
    seconds, count = max(1, round(request.seconds)), _COUNTS[len(request.times) - 1]
    length = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    opening = f"You are provided the following series of {count} frames from a {length} [H:MM:SS] video."
    first, *others = (f"\nFrame from {time // 60:02}:{time % 60:02}:" for time in map(int, request.times))
    return [f"<|im_start|>User: {opening}\n{first}", *others, ""]


def plain_tokens(model: SmolVlm, text: str, before: str = "") -> list[int]:
    """Every special token opens with "<", so cut there, the user's words can hold none. `before` may."""
    first, *pieces = text.split("<")
    tokens = model.encode(before + first)
    for piece in pieces:
        tokens += model.encode("<") + model.encode(piece)
    return tokens


class _Branch(NamedTuple):
    tokens: tuple[int, ...]
    drafts: list[int]
    visible: np.ndarray


class LocalDescriber(Describer):
    def __init__(self, model: SmolVlm, wishes: Wishes) -> None:
        super().__init__(wishes)
        self._model = model
        self._end = model.encode(END)[0]
        self._first = [model.encode(f" {word}")[0] for word in FIRST_WORDS]
        spellings = (model.encode(f" {form}") for word in wording.HUMANS for form in (word, word.title()))
        self._humans = sorted({tokens[0] for tokens in spellings if len(tokens) == 1} - set(self._first[:1]))

    def describe(self, request: Request) -> list[str]:
        question = self.wishes.prompt or (STILL_QUESTION if request.idle else QUESTION)
        pictures = [self._model.see(frame) for frame in request.frames]
        banned = self._humans if request.nobody and self.wishes.prompt is None else []
        written = self._write(self.prompt(request, len(pictures[0]), question), pictures, banned)
        whole = [(text, ended) for text, ended in written if ended] or written
        if drafts := [sentence for text, ended in whole if (sentence := wording.clean(text, ended))]:
            return drafts
        raise Unavailable("the describer wrote no words; try another with --pretrained")

    def prompt(self, request: Request, picture_tokens: int, question: str) -> list[int]:
        encode = self._model.encode
        tokens: list[int] = []
        *before, last = around_frames(request)
        for text in before:
            closing = AROUND if tokens else ""  # Of the picture before
            tokens += encode(f"{closing}{text}{AROUND}<global-img>") + [PICTURE] * picture_tokens
        lines = [*wording.background(self.wishes.context, request.speech), question]
        asked = plain_tokens(self._model, "\n".join(lines), f"{AROUND}{last}\n\n")
        return tokens + asked + encode(ANSWER)

    def _write(
        self, prompt: Sequence[int], pictures: Sequence[np.ndarray], banned: list[int]
    ) -> list[tuple[str, bool]]:
        """The likeliest sentence and some drawn ones, each with whether it came to its end.

        Sentences that have been the same so far share a branch, so a sure model does little work.
        """
        limit = PROMPTED_TOKENS if self.wishes.prompt else MAX_TOKENS
        size, random = len(prompt), np.random.default_rng(0)
        log_probs, cache = self._model.read(prompt, range(size), np.tri(size, dtype=bool), None, pictures)
        log_probs[0, self._end] = -np.inf
        if self.wishes.prompt is None:
            log_probs[0, np.setdiff1d(np.arange(log_probs.shape[1]), self._first)] = -np.inf
        branches = [_Branch((), list(range(DRAFTS)), np.ones(size, bool))]
        written: dict[int, tuple[str, bool]] = {}
        for length in range(1, limit + 1):
            longer = []
            log_probs[:, banned] = -np.inf
            for branch, row in zip(branches, log_probs, strict=True):
                options = np.flatnonzero(row >= row.max() - PLAUSIBLE)
                heat = np.where(branch.drafts, TEMPERATURE, 0)[:, None]  # Draft 0 is the likeliest.
                noise = heat * random.gumbel(size=(len(heat), len(options)))
                drawn = options[(row[options] + noise).argmax(1)]
                for token in np.unique(drawn).tolist():
                    drafts = np.array(branch.drafts)[drawn == token].tolist()
                    tokens = (*branch.tokens, token)
                    text = self._model.decode(tokens)
                    ended = token == self._end or wording.is_finished(text)
                    if ended or length == limit:
                        written |= dict.fromkeys(drafts, (text, ended))
                    else:
                        longer.append(_Branch(tokens, drafts, branch.visible))
            if not longer or (len(written) >= ENOUGH_DRAFTS and self.wishes.prompt is None):
                break
            visible = np.hstack([[branch.visible for branch in longer], np.eye(len(longer), dtype=bool)])
            branches = [branch._replace(visible=own) for branch, own in zip(longer, visible, strict=True)]
            tokens, positions = tuple(b.tokens[-1] for b in branches), [size + length - 1] * len(branches)
            log_probs, cache = self._model.read(tokens, positions, visible, cache, last=len(branches))
        return [written[draft] for draft in sorted(written)]
