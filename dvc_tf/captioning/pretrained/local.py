"""A describer that runs SmolVLM here."""

from collections.abc import Iterable

import numpy as np

from dvc_tf.captioning.pretrained import drafts, wording
from dvc_tf.captioning.pretrained.describer import Describer, Request, Wishes
from dvc_tf.captioning.pretrained.drafts import END, Sampling
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.hub.smolvlm import PICTURE, SmolVlm

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
QUESTION = "What is the main action? Answer with a short, simple sentence."
FIRST_WORDS = ("A", "An", "Two", "Three", "Several", "People", "Someone", "Children", "Men", "Women")
"""So that a sentence opens with who or what acts, and not with "The video shows"."""
STILL_QUESTION = "What is in view? Answer in one short sentence."
DRAFTS, ENOUGH_DRAFTS = 14, 10
MAX_TOKENS, PROMPTED_TOKENS = 20, 60
AROUND = "<fake_token_around_image>"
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


def video_prompt(
    model: SmolVlm, request: Request, wishes: Wishes, picture_tokens: int, question: str
) -> list[int]:
    tokens: list[int] = []
    *before, last = around_frames(request)
    for text in before:
        closing = AROUND if tokens else ""  # Of the picture before
        tokens += model.encode(f"{closing}{text}{AROUND}<global-img>") + [PICTURE] * picture_tokens
    lines = [*wording.background(wishes.context, request.speech), question]
    return tokens + plain_tokens(model, "\n".join(lines), f"{AROUND}{last}\n\n") + model.encode(ANSWER)


def picture_prompt(model: SmolVlm, picture_tokens: int) -> list[int]:
    """The family's own opening for one picture, up to the AROUND that closes it."""
    return model.encode(f"<|im_start|>User:{AROUND}<global-img>") + [PICTURE] * picture_tokens


def word_tokens(model: SmolVlm, words: Iterable[str]) -> list[int]:
    """The tokens that are one of these words whole, with a capital or without."""
    spellings = (model.encode(f" {form}") for word in words for form in (word, word.title()))
    return sorted({tokens[0] for tokens in spellings if len(tokens) == 1} - {model.encode(" A")[0]})


class LocalDescriber(Describer):
    def __init__(self, model: SmolVlm, wishes: Wishes) -> None:
        super().__init__(wishes)
        self._model, self._humans = model, word_tokens(model, wording.HUMANS)
        self._first = [model.encode(f" {word}")[0] for word in FIRST_WORDS]

    def describe(self, request: Request) -> list[str]:
        question = self.wishes.prompt or (STILL_QUESTION if request.idle else QUESTION)
        pictures = [self._model.see(frame) for frame in request.frames]
        prompt = video_prompt(self._model, request, self.wishes, len(pictures[0]), question)
        size = len(prompt)
        log_probs, cache = self._model.read(prompt, range(size), np.tri(size, dtype=bool), None, pictures)
        sampling, banned = Sampling(DRAFTS, DRAFTS, PROMPTED_TOKENS), []
        if self.wishes.prompt is None:
            sampling = Sampling(DRAFTS, ENOUGH_DRAFTS, MAX_TOKENS)
            log_probs[0, np.setdiff1d(np.arange(log_probs.shape[1]), self._first)] = -np.inf
            banned = self._humans if request.nobody else []
        if written := drafts.write(self._model, log_probs, cache, sampling, banned):
            return written
        raise Unavailable("the describer wrote no words; try another with --pretrained")
