"""Baselines that learn nothing. A model is of use only above them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dvc_tf.metrics.cider import cider_of_pairs, rarities
from dvc_tf.metrics.ngrams import number_ngrams
from dvc_tf.metrics.tokenizer import tokenize
from dvc_tf.records.schema import VideoRecord
from dvc_tf.timeline import Event
from dvc_tf.training.known_events import KnownEvent, mean_row

NEIGHBOURS = 5
FIXED_AMONG = 1000


class Floors:
    """Captions and events made from the training `events` alone."""

    def __init__(self, events: Sequence[KnownEvent]) -> None:
        self.seconds = float(np.mean([event.seconds for event in events]))
        means = np.array([event.mean for event in events])
        self.centre = means.mean(0)
        self.keys = (means - self.centre) / np.linalg.norm(means - self.centre, axis=1)[:, None].clip(1e-12)
        self.sentences = [sentence for event in events for sentence in event.sentences]
        sizes = [len(event.sentences) for event in events]
        self.own = np.split(np.arange(len(self.sentences)), np.cumsum(sizes)[:-1])
        self.ngrams = number_ngrams(tokenize(sentence, unicode=True).split() for sentence in self.sentences)
        self.rarity = rarities(self.ngrams, np.repeat(np.arange(len(events)), sizes))
        self.tally = np.zeros((len(self.rarity), 2), np.int64)

    def _most_typical(self, among: np.ndarray) -> str:
        """The sentence with the best CIDEr against the others; of equals, the first."""
        pairs = np.stack([np.repeat(among, len(among)), np.tile(among, len(among))], 1)
        scores = cider_of_pairs(self.ngrams, pairs, self.rarity, self.tally)
        scores[pairs[:, 0] == pairs[:, 1]] = 0
        return self.sentences[among[scores.reshape(len(among), -1).sum(1).argmax()]]

    def fixed_sentence(self) -> str:
        return self._most_typical(np.random.default_rng(0).permutation(len(self.sentences))[:FIXED_AMONG])

    def nearest(self, record: VideoRecord, spans: Sequence[Event], count: int = NEIGHBOURS) -> list[Event]:
        """For each span, the most typical sentence of the events nearest by the cosine of centred means."""
        found = []
        for span in spans:
            mean = mean_row(record.features, record.duration, span.start, span.end)
            cosines = self.keys @ (mean - self.centre)
            among = np.concatenate([self.own[i] for i in np.argsort(-cosines, kind="stable")[:count]])
            found.append(Event(span.start, span.end, self._most_typical(among)))
        return found

    def equal_parts(self, duration: float, count: int | None = None) -> list[Event]:
        """By default each is about as long as the mean training event, and there are at most 1,000."""
        count = count or int(np.clip(np.rint(duration / max(self.seconds, 1e-3)), 1, 1000))
        return [Event(*span) for span in pairwise(np.linspace(0, duration, count + 1).tolist())]


def true_spans(record: VideoRecord) -> list[Event]:
    return [Event(*span) for span in record.segments.tolist()]
