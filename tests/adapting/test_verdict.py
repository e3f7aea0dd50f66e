"""The choice among an adapter's drafts, and the verdict on them."""

from types import SimpleNamespace

import numpy as np

from dvc_tf.adapting import verdict
from dvc_tf.adapting.labels import Label
from dvc_tf.adapting.verdict import Comparison
from dvc_tf.captioning.pretrained.adapted import Adapted
from dvc_tf.captioning.pretrained.consensus import Rarities

WORDS = ["cat", "dog", "fox", "man", "woman", "red", "blue", "A"]


def meaning(text):
    row = np.array([word in text.split() for word in WORDS], np.float32) + 0.01
    return row / np.linalg.norm(row)


def judged(labels, before, after):
    rows = zip(labels, before, after, strict=True)
    comparisons = [Comparison(None, Label(0, 1, (text,)), "edited", *pair) for text, *pair in rows]
    return verdict.judge(comparisons, meaning)


def test_the_users_words_gain_unless_they_are_won_by_saying_less():
    animals = ["cat", "dog", "fox"] * 20
    labels = [f"a {name} {'runs over the yard' if n % 2 else 'sleeps'}" for n, name in enumerate(animals)]
    untrained = [f"the {name} can be seen" for name in animals]
    assert judged(labels, untrained, labels).has_gained
    vague = judged(labels, untrained, ["a pet runs over the yard"] * 60)
    assert vague.after.words > vague.before.words and not vague.has_gained
    assert not judged(labels, untrained, untrained).has_gained


def test_rewording_must_gain_by_more_than_luck():
    before, after = verdict.Scores(0.08, 0.6), verdict.Scores(0.11, 0.6)
    assert verdict.Verdict(16, "CIDEr", before, after).has_gained
    assert not verdict.Verdict(16, "CIDEr", before, after, reworded=True).has_gained
    assert verdict.Verdict(100, "CIDEr", before, after, reworded=True).has_gained


def test_labels_that_are_all_alike_can_be_learnt():
    assert judged(["a dog barks"] * 5, ["some animal"] * 5, ["a dog barks"] * 5).has_gained


def test_rewording_adds_no_looks_and_keeps_the_known_colour(monkeypatch):
    model = SimpleNamespace(
        encode=lambda text: [WORDS.index(text.strip())] if text.strip() in WORDS else [0, 0]
    )
    adapted, banned = Adapted(model, meaning, {}, 20, Rarities.of([["A person"]])), []
    drafts = ["A person went off.", "A person went off.", "A person in red walked."]
    monkeypatch.setattr(adapted, "_drafts", lambda _, tokens: banned.extend(tokens) or drafts)
    row, known = meaning(""), "A person in a red top walks."
    assert adapted.tell(None, row, False, known).sentence == "A person in red walked."
    assert sorted(WORDS[token] for token in banned) == ["blue", "man", "woman"]
    drafts[:] = ["Picks up item."]
    assert adapted.tell(None, row, False, known).sentence == "Picks up item."
