"""Write the sentence that an event's frames agree on.

The captioner reads each frame alone, but all frames of an event write one sentence together: every token
is the one with the best mean log-probability, so a detail that any frame rules out is not written.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.pretrained import wording
from dvc_tf.timeline import Evidence

MAX_TOKENS = 32
DOUBT = math.log(0.1)
"""A sentence ends before a later clause that holds a token less likely than this."""


class FrameCaptioner(Protocol):
    """See `SmolVlm`."""

    end_token: int

    def see(self, frame: np.ndarray) -> Any: ...
    def start(self, images: Sequence[Any], rows: Sequence[int]) -> tuple[np.ndarray, Any]: ...
    def step(self, tokens: Sequence[int], cache: Any) -> tuple[np.ndarray, Any]: ...
    def keep(self, cache: Any, rows: Sequence[int]) -> Any: ...
    def decode(self, tokens: Sequence[int]) -> str: ...


class Summary(NamedTuple):
    """`score` is the tokens' geometric mean probability. `evidence` has each frame's own sentence."""

    sentence: str
    score: float
    evidence: tuple[Evidence, ...]


@dataclass
class _Draft:
    frames: tuple[int, ...]
    tokens: list[int] = field(default_factory=list)
    log_probs: list[np.ndarray] = field(default_factory=list)
    sentence: str | None = None

    def extend(self, model: FrameCaptioner, log_probs: np.ndarray) -> None:
        """Add the token that `log_probs` [frames, V] agree on, and set `sentence` if that ends it."""
        joint = log_probs.mean(0)
        if not self.tokens:
            joint[model.end_token] = -np.inf
        token = int(joint.argmax())
        if not np.isfinite(joint[token]):
            raise DvcError("the frame captioner gave values that are not finite; its weights may be damaged")
        self.tokens.append(token)
        self.log_probs.append(log_probs[:, token].copy())
        text = model.decode(self.tokens).lstrip()
        stop = text.rstrip(" \"')").endswith((".", "!", "?")) and not text[-2:-1].isdigit()
        if joint[token] < DOUBT and (sure := wording.whole_clauses(text)):
            self.sentence = wording.clean(sure)
        elif token == model.end_token or stop or "\n" in text:
            self.sentence = wording.clean(text.split("\n")[0])
        elif len(self.tokens) == MAX_TOKENS:
            self.sentence = wording.clean(text, finished=text.endswith("."))

    @property
    def likelihoods(self) -> np.ndarray:
        """[frames]: how likely each frame finds an average token of the sentence."""
        return np.exp(np.mean(self.log_probs, 0, dtype=np.float64))


def summarize(model: FrameCaptioner, images: Sequence[Any], events: Sequence[Sequence[int]]) -> list[Summary]:
    """A summary for each event, given as indices into `images`. All sentences are written in one batch."""
    groups = [tuple(sorted(set(frames))) for frames in events]
    drafts = {frames: _Draft(frames) for frames in [*groups, *((i,) for frames in groups for i in frames)]}
    active = list(drafts.values())
    log_probs, cache = model.start(images, [frame for draft in active for frame in draft.frames])
    while True:
        rows: list[int] = []
        first = 0
        for draft in active:
            stop = first + len(draft.frames)
            draft.extend(model, log_probs[first:stop])
            rows += range(first, stop) if draft.sentence is None else []
            first = stop
        if not rows:
            break
        active = [draft for draft in active if draft.sentence is None]
        cache = cache if len(rows) == len(log_probs) else model.keep(cache, rows)
        log_probs, cache = model.step([draft.tokens[-1] for draft in active for _ in draft.frames], cache)

    summaries = []
    for frames, group in zip(events, groups, strict=True):
        draft = drafts[group]
        if not draft.sentence:
            raise DvcError("the frame captioner wrote no words; try another with --pretrained")
        shares = dict(zip(group, (draft.likelihoods / draft.likelihoods.sum()).tolist(), strict=True))
        evidence = tuple(Evidence(drafts[i,].sentence or "", shares[i]) for i in dict.fromkeys(frames))
        summaries.append(Summary(draft.sentence, float(np.exp(np.mean(draft.log_probs))), evidence))
    return summaries
