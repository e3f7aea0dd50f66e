"""A describer that runs SmolVLM here. It writes several sentences at once, for little more than one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.hub.smolvlm import PICTURE, SmolVlm
from dvc_tf.pretrained import wording
from dvc_tf.pretrained.describer import Draft, Request, Unavailable, Wishes

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
QUESTION = "What is the main action? Answer with a short, simple sentence."
OPENING = ""
STILL_QUESTION = "What is in view? Answer in one short sentence."
DRAFTS = 12
TEMPERATURE = 0.7
PLAUSIBLE = 3.0
"""Only tokens within this many nats of the likeliest are drawn."""
MAX_TOKENS, PROMPTED_TOKENS = 20, 60
END = "<end_of_utterance>"
_COUNTS = ["one", "two", "three", "four"]


def check_wishes(wishes: Wishes) -> None:
    if not wishes.english:
        raise DvcError(
            f"the local model writes only English; for {wishes.language}, give a larger one with --endpoint"
        )


class _Branch(NamedTuple):
    tokens: tuple[int, ...]
    log_prob: float
    drafts: list[int]
    visible: np.ndarray


class LocalDescriber:
    at_once = 1

    def __init__(self, model: SmolVlm, wishes: Wishes) -> None:
        self._model, self.wishes = model, wishes
        self._end = model.encode(END)[0]

    def describe(self, request: Request) -> list[Draft]:
        question = self.wishes.prompt or (STILL_QUESTION if request.idle else QUESTION)
        opening = "" if self.wishes.prompt else OPENING
        pictures = [self._model.see(frame) for frame in request.frames]
        prompt = self.prompt(request, len(pictures[0]), question, opening)
        written = self._write(prompt, pictures, PROMPTED_TOKENS if self.wishes.prompt else MAX_TOKENS)
        whole = [entry for entry in written if entry[2]] or written
        drafts = [
            Draft(wording.clean(opening + text, ended), likelihood) for text, likelihood, ended in whole
        ]
        if not any(draft.sentence for draft in drafts):
            raise Unavailable("the describer wrote no words; try another with --pretrained")
        return [draft for draft in drafts if draft.sentence]

    def prompt(self, request: Request, picture_tokens: int, question: str, opening: str) -> list[int]:
        """The family's own prompt for a video."""
        encode, seconds = self._model.encode, max(1, round(request.seconds))
        length = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        text = (
            f"<|im_start|>User: You are provided the following series of {_COUNTS[len(request.times) - 1]} "
            f"frames from a {length} [H:MM:SS] video.\n"
        )
        tokens = []
        for time in map(int, request.times):
            text += f"\nFrame from {time // 60:02}:{time % 60:02}:<fake_token_around_image><global-img>"
            tokens += encode(text) + [PICTURE] * picture_tokens
            text = "<fake_token_around_image>"
        lines = [
            self.wishes.context and f"About the video: {self.wishes.context}",
            request.speech and f'Someone says: "{request.speech}"',
            question,
        ]
        # Every special token opens with "<", so cut there, the user's words can hold none.
        for index, piece in enumerate("\n".join(filter(None, lines)).split("<")):
            tokens += encode("<") + encode(piece) if index else encode(f"{text}\n\n{piece}")
        return tokens + encode(f"{END}\nAssistant:{opening}")

    def _write(
        self, prompt: Sequence[int], pictures: Sequence[np.ndarray], limit: int
    ) -> list[tuple[str, float, bool]]:
        """The likeliest sentence and some drawn ones: the text, its mean log-probability, and whether it ended.

        Sentences that have been the same so far share a branch, so a sure model does little work.
        """
        size, random = len(prompt), np.random.default_rng(0)
        log_probs, cache = self._model.read(prompt, range(size), np.tri(size, dtype=bool), None, pictures)
        branches = [_Branch((), 0.0, list(range(DRAFTS)), np.ones(size, bool))]
        written: dict[int, tuple[str, float, bool]] = {}
        for length in range(1, limit + 1):
            longer = []
            for branch, row in zip(branches, log_probs, strict=True):
                if length == 1:
                    row[self._end] = -np.inf
                options = np.flatnonzero(row >= row.max() - PLAUSIBLE)
                heat = TEMPERATURE * (np.array(branch.drafts) > 0)[:, None]
                drawn = options[
                    (row[options] + heat * random.gumbel(size=(len(heat), len(options)))).argmax(1)
                ]
                for token in np.unique(drawn).tolist():
                    drafts = np.array(branch.drafts)[drawn == token].tolist()
                    tokens, total = (*branch.tokens, token), branch.log_prob + float(row[token])
                    text = self._model.decode(tokens)
                    ended = token == self._end or wording.is_finished(text)
                    if ended or length == limit:
                        written |= dict.fromkeys(drafts, (text, total / length, ended))
                    else:
                        longer.append(_Branch(tokens, total, drafts, branch.visible))
            if not longer:
                break
            visible = np.hstack([[branch.visible for branch in longer], np.eye(len(longer), dtype=bool)])
            branches = [branch._replace(visible=own) for branch, own in zip(longer, visible, strict=True)]
            tokens, positions = tuple(b.tokens[-1] for b in branches), [size + length - 1] * len(branches)
            log_probs, cache = self._model.read(tokens, positions, visible, cache, last=len(branches))
        return [written[draft] for draft in sorted(written)]
