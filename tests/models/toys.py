"""Tiny captioners and batches, and their loss by the plain equations."""

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Video
from dvc_tf.models.captioners.show_and_tell import ShowAndTell
from dvc_tf.models.decoding.drivers import generate, score
from dvc_tf.models.decoding.search import Greedy
from dvc_tf.models.padding import pad_stack
from dvc_tf.records.vocabulary import END
from dvc_tf.runs import catalog
from dvc_tf.runs.weights import named_variables
from dvc_tf.training.batch import TrainingBatch
from dvc_tf.training.objectives import CrossEntropy
from tests.models.equations import Equations, row_at

WIDTH, SEGMENTS, HEADS = 5, 3, 2
OPTIONS = {"ta": {"segments": SEGMENTS}, "das": {"segments": SEGMENTS}, "tsrm_cmg": {"heads": HEADS}}
WITH_EQUATIONS = ("show_and_tell", "ta", "das", "tsrm_cmg", "bi_afcg")
"""The captioners that `by_equations` knows. Every other check runs over the catalog."""
VARIANTS = {name: (name, {}) for name in catalog.CAPTIONERS} | {
    "das-sa": ("das", {"attention": "simple"}),
    "das-no-vf-e": ("das", {"attention": "simple", "encoder_visual": False}),
    "das-no-vf-d": ("das", {"attention": "simple", "decoder_visual": False}),
    "das-no-vf-ed": ("das", {"attention": "simple", "encoder_visual": False, "decoder_visual": False}),
    "tsrm-projected": ("tsrm_cmg", {"project_above": 4}),
    "tsrm-no-gate": ("tsrm_cmg", {"tsrm": False, "gate": False, "exact_switches": False}),
    "tsrm-gate": ("tsrm_cmg", {"tsrm": False, "exact_switches": False}),
    "tsrm-exact": ("tsrm_cmg", {"tsrm": False, "gate": False}),
    "tsrm-exact-nothing": ("tsrm_cmg", {"tsrm": False, "sentence_rnn": False}),
    "tsrm-only": ("tsrm_cmg", {"sentence_rnn": False}),
    "tsrm-nothing": ("tsrm_cmg", {"tsrm": False, "sentence_rnn": False, "exact_switches": False}),
}


def examples(size=9, events=(2, 1, 3), seed=0):
    """Videos that differ in their rows, events and sentence lengths."""
    random, found = np.random.default_rng(seed), []

    def words(most):
        return random.integers(4, size, random.integers(1, most + 1)).astype(np.int32)

    for count in events:
        rows, duration = random.integers(3, 8), random.uniform(8, 20)
        starts = np.sort(random.uniform(0, 0.6 * duration, count))
        found.append(
            {
                "features": random.normal(size=(rows, WIDTH)).astype(np.float32),
                "num_rows": np.int32(rows),
                "duration": np.float32(duration),
                "segments": np.stack([starts, starts + random.uniform(0.2, 0.4, count) * duration], 1).astype(
                    np.float32
                ),
                "num_events": np.int32(count),
                "tokens": pad_stack([np.append(words(4), np.int32(END)) for _ in range(count)]),
                "sentences": np.array([b"a"] * count, object),
                "proposals": np.zeros((1, 2), np.float32),
                "proposal_scores": np.zeros(1, np.float32),
                "num_proposals": np.int32(0),
                "row_tokens": pad_stack([words(3) for _ in range(rows)]),
            }
        )
    return found


def tensors(videos, padding=0.0):
    fills = {"features": padding, "segments": padding, "sentences": b""}
    return {
        name: tf.constant(pad_stack([np.asarray(video[name]) for video in videos], fills.get(name, 0)))
        for name in videos[0]
    }


def batch_of(videos, padding=0.0):
    return TrainingBatch.from_tensors(tensors(videos, padding))


def captioner(variant, size=9, max_words=4, seed=0, units=8, dropout=0.0, spread=0.5):
    """A built captioner. Its weights are large enough, biases too, for every term to matter."""
    keras.utils.set_random_seed(seed)
    name, options = VARIANTS[variant]
    model = catalog.find("captioner", name)(
        size, max_words, units=units, dropout=dropout, **OPTIONS.get(name, {}), **options
    )
    model.connect(None, captioner("show_and_tell", size, 3) if model.needs_division else None)
    CrossEntropy(model).terms(batch_of(examples(size, [1])), False)
    random = np.random.default_rng(seed)
    for weight in model.weights if spread else ():
        weight.assign(random.normal(0, spread, weight.shape))
    return model


def generated(model, batch, search=Greedy()):  # noqa: B008
    return generate(model, model.encode(batch.video, batch.truth), batch.truth.count, search)[0]


def scored(model, batch, tokens=None, **options):
    tokens = batch.truth.pack(batch.tokens) if tokens is None else tokens
    return score(
        model, model.encode(batch.video, batch.truth), batch.truth.count, tokens, **options
    ).log_probs


def channel_dropout(values, rate=0.25, training=True, *counts):
    """Dropout whose mask depends on the channel alone, so that the plain equations can use the same."""
    return values * np.float32(np.arange(values.shape[-1]) % 4 != 1) / 0.75 if training and rate else values


def by_equations(model, videos, xp=np, drop=lambda x: x):
    """Every true token's log-probability, and each event's discriminative loss."""
    convert = np.array if xp is np else tf.convert_to_tensor
    equations = Equations({path: convert(x) for path, x in named_variables({"m": model}).items()}, xp, drop)
    name = next(name for name in catalog.CAPTIONERS if type(model) is catalog.find("captioner", name))
    log_probs, penalties = [], []
    for video in videos:
        rows, duration, segments = video["features"], video["duration"], video["segments"]
        captions = [tokens[tokens > 0] for tokens in video["tokens"]]
        if name == "tsrm_cmg":
            log_probs += equations.tsrm_cmg(list(rows), duration, segments.astype(float), captions, HEADS)
            continue
        for (start, end), tokens in zip(segments, captions, strict=True):
            first, last = (row_at(time, len(rows), duration) for time in (start, end))
            if isinstance(model, ShowAndTell):
                log_probs += equations.show_and_tell(
                    rows[row_at((start + end) / 2, len(rows), duration)], tokens
                )
            elif name == "bi_afcg":  # The context LSTMs have their own check, with Bi-SST's.
                alone = Video(tf.constant(rows[None]), tf.constant([len(rows)]), tf.constant([duration]))
                forward, backward = model.context(alone, training=drop is channel_dropout)
                context = equations.cat(forward[0, last], backward[0, first])
                log_probs += equations.bi_afcg(list(rows[first : last + 1]), context, tokens)
            else:
                times = start + (np.arange(SEGMENTS) + 0.5) / SEGMENTS * (end - start)
                chosen = [row_at(time, len(rows), duration) for time in times]
                sentences = [s[s > 0] for s in video["row_tokens"][chosen]] if name == "das" else None
                own, penalty = equations.das(list(rows[chosen]), sentences, tokens)
                log_probs += own
                penalties.append(penalty)
    return log_probs, penalties


def gradients_by_equations(model, videos):
    """The loss of equation 14 under `channel_dropout`, and its gradients."""
    with tf.GradientTape() as tape:
        log_probs, penalties = by_equations(model, videos, tf.experimental.numpy, channel_dropout)
        loss = -sum(log_probs) / len(log_probs) + 0.1 * sum(penalties) / max(len(penalties), 1)
    return float(loss), [
        tf.convert_to_tensor(g).numpy() for g in tape.gradient(loss, model.trainable_weights)
    ]
