"""Write several sentences for one prompt at once, for little more than one."""

from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import wording
from dvc_tf.hub.smolvlm import Adapter, Cache, SmolVlm

END = "<end_of_utterance>"
PLAUSIBLE = 3.0
"""Only tokens within this many nats of the likeliest are drawn."""


class Sampling(NamedTuple):
    """Writing stops when `enough` of the `drafts` have ended, since the longest are seldom chosen."""

    drafts: int
    enough: int
    max_tokens: int
    temperature: float = 0.8
    one_sentence: bool = True


class _Branch(NamedTuple):
    tokens: tuple[int, ...]
    drafts: list[int]
    visible: np.ndarray


def write(
    model: SmolVlm,
    log_probs: np.ndarray,
    cache: Cache,
    sampling: Sampling,
    banned: list[int],
    adapter: Adapter | None = None,
) -> list[str]:
    """The likeliest sentence and some drawn ones, from what reading the prompt has given.

    Sentences that have been the same so far share a branch, so a sure model does little work.
    """
    size, end, random = cache[0].shape[1], model.encode(END)[0], np.random.default_rng(0)
    log_probs[0, end] = -np.inf
    branches = [_Branch((), list(range(sampling.drafts)), np.ones(size, bool))]
    written: dict[int, tuple[str, bool]] = {}
    for length in range(1, sampling.max_tokens + 1):
        longer = []
        log_probs[:, banned] = -np.inf
        for branch, row in zip(branches, log_probs, strict=True):
            options = np.flatnonzero(row >= row.max() - PLAUSIBLE)
            heat = np.where(branch.drafts, sampling.temperature, 0)[:, None]  # Draft 0 is the likeliest.
            noise = heat * random.gumbel(size=(len(heat), len(options)))
            drawn = options[(row[options] + noise).argmax(1)]
            for token in np.unique(drawn).tolist():
                drafts = np.array(branch.drafts)[drawn == token].tolist()
                tokens = (*branch.tokens, token)
                text = model.decode(tokens)
                ended = token == end or (sampling.one_sentence and wording.is_finished(text))
                if ended or length == sampling.max_tokens:
                    written |= dict.fromkeys(drafts, (text, ended))
                else:
                    longer.append(_Branch(tokens, drafts, branch.visible))
        if not longer or len(written) >= sampling.enough:
            break
        visible = np.hstack([[branch.visible for branch in longer], np.eye(len(longer), dtype=bool)])
        branches = [branch._replace(visible=own) for branch, own in zip(longer, visible, strict=True)]
        tokens, positions = tuple(b.tokens[-1] for b in branches), [size + length - 1] * len(branches)
        log_probs, cache = model.read(tokens, positions, visible, cache, last=len(branches), adapter=adapter)
    texts = [written[draft] for draft in sorted(written)]
    whole = [(text, ended) for text, ended in texts if ended] or texts
    if adapter is not None and any(ended for _, ended in whole):  # The user's own phrases are not trimmed.
        sentences = [wording.sentence(wording.plain(text)) for text, _ in whole]
    else:
        sentences = [wording.clean(text, ended) for text, ended in whole]
    return [sentence for sentence in sentences if sentence]
