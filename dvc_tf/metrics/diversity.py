"""How much a system repeats itself, which the official scores do not punish."""

from dvc_tf.metrics.detection import Videos
from dvc_tf.metrics.tokenizer import tokenize


def diversity(predictions: Videos) -> dict[str, float]:
    """Shares between 0 and 1. Case and punctuation do not tell sentences apart.

    `distinct_sentences`: different sentences among all. `repeated_sentences` and `repeated_4grams`: those
    that came earlier in the same video.
    """
    texts: dict[str, str] = {}
    sentences = fresh_sentences = grams = fresh_grams = 0
    for events in predictions.values():
        for event in events:
            if event.sentence not in texts:
                texts[event.sentence] = tokenize(event.sentence, unicode=True)
        own = [texts[event.sentence] for event in events]
        own_grams = [gram for w in map(str.split, own) for gram in zip(w, w[1:], w[2:], w[3:], strict=False)]
        sentences, fresh_sentences = sentences + len(own), fresh_sentences + len(set(own))
        grams, fresh_grams = grams + len(own_grams), fresh_grams + len(set(own_grams))
    return {
        "distinct_sentences": len(set(texts.values())) / max(sentences, 1),
        "repeated_sentences": (sentences - fresh_sentences) / max(sentences, 1),
        "repeated_4grams": (grams - fresh_grams) / max(grams, 1),
    }
