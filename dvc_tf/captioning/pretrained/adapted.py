"""The local describer with an adapter, which `dvc-tf adapt` has taught a user's way of writing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import choice, clothes, drafts, local, wording
from dvc_tf.captioning.pretrained.account import Told
from dvc_tf.captioning.pretrained.consensus import Rarities
from dvc_tf.captioning.pretrained.describer import Request, Wishes
from dvc_tf.captioning.pretrained.drafts import Sampling
from dvc_tf.hub.smolvlm import Adapter, Cache, SmolVlm
from dvc_tf.media.encoders import EncodeText

COLOURS = frozenset([*clothes.COLOURS, "dark"])
LOOKS = COLOURS | {"gray", "man", "men", "woman", "women", "lady", "boy", "girl", "child", "male", "female"}
TEMPERATURE = 0.7
DRAFTS, ENOUGH_DRAFTS = 32, 27
CLOSE_UP_DRAFTS, ENOUGH_CLOSE_UP_DRAFTS = 5, 3
"""Fewer than for edited video, since a running camera's event has been asked about already."""


class Prompt(NamedTuple):
    """`pictures` fill the places of PICTURE among the `tokens`."""

    tokens: list[int]
    pictures: Sequence[np.ndarray]


def prompt_of(model: SmolVlm, request: Request, wishes: Wishes) -> Prompt:
    """Stored adapters were trained on these very words, so a change here needs a new format version."""
    pictures = [model.see(frame) for frame in request.frames]
    if not request.measured:
        return Prompt(local.video_prompt(model, request, wishes, len(pictures[0]), local.QUESTION), pictures)
    tokens = local.picture_prompt(model, len(pictures[0]))
    lines = [*wording.background(wishes.context, request.speech), f"{request.measured} Say this again."]
    asked = local.plain_tokens(model, "\n".join(lines), local.AROUND)
    return Prompt(tokens + asked + model.encode(local.ANSWER), pictures)


def read_prompt(model: SmolVlm, prompt: Prompt) -> Cache:
    """All but its last token, and without the adapter, so that training can do this once."""
    size = len(prompt.tokens) - 1
    return model.read(prompt.tokens[:-1], range(size), np.tri(size, dtype=bool), None, prompt.pictures)[1]


class Adapted:
    """`max_tokens` follows the length of the labels, and `rarities` their words."""

    def __init__(
        self, model: SmolVlm, encode_text: EncodeText, adapter: Adapter, max_tokens: int, rarities: Rarities
    ) -> None:
        self.model, self._encode_text, self._adapter = model, encode_text, adapter
        self._max_tokens, self._humans = max_tokens, local.word_tokens(model, wording.HUMANS)
        self._rarities = rarities

    def tell(self, prompt: Prompt, row: np.ndarray, nobody: bool, known: str) -> Told | None:
        """The best draft, if any is fit. `row` stands for the frames, and `known` is what it rewords.

        With `nobody`, the detector has found no person, so none is spoken of. Rewording adds no colour and
        no "man" or "woman", which were left out for being in doubt, and a draft with the known colour wins.
        """
        said = set(wording.words(known))
        banned = self._humans if nobody else []
        if known:
            banned = banned + local.word_tokens(self.model, LOOKS - said)
        fit = self._drafts(prompt, banned)
        if nobody:
            fit = [draft for draft in fit if not wording.speaks_of_people(draft)]
        fit = [draft for draft in fit if said & COLOURS <= set(wording.words(draft))] or fit
        if not fit:
            return None
        return Told(*choice.choose_adapted(fit, row, self._encode_text, self._rarities, known))

    def _drafts(self, prompt: Prompt, banned: list[int]) -> list[str]:
        size = len(prompt.tokens)
        log_probs, cache = self.model.read(
            prompt.tokens[-1:],
            [size - 1],
            np.ones((1, size), bool),
            read_prompt(self.model, prompt),
            adapter=self._adapter,
        )
        sampling = Sampling(DRAFTS, ENOUGH_DRAFTS, self._max_tokens, TEMPERATURE, one_sentence=False)
        if len(prompt.pictures) == 1:
            sampling = sampling._replace(drafts=CLOSE_UP_DRAFTS, enough=ENOUGH_CLOSE_UP_DRAFTS)
        return drafts.write(self.model, log_probs, cache, sampling, banned, self._adapter)
