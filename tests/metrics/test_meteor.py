import gzip
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings

from benchmarks.evaluator import real_pairs
from dvc_tf.errors import DvcError
from dvc_tf.metrics import cache
from dvc_tf.metrics.meteor import index
from dvc_tf.metrics.meteor.counts import meteor_counts
from dvc_tf.metrics.meteor.formula import meteor_score, poolable
from tests.metrics import samples


def counts_of(pairs, function=meteor_counts):
    return function([text for pair in pairs for text in pair], np.arange(2 * len(pairs)).reshape(-1, 2))


def differences(java, pairs):
    unequal = (counts_of(pairs) != counts_of(pairs, java.meteor_counts)).any(axis=1)
    return [pairs[i] for i in np.flatnonzero(unequal)]


def test_score_of_a_worked_example():
    # One function word and one content word match exactly, in two chunks; "zzz" and "qqq" match nothing.
    counts = counts_of([("the zzz dog", "the dog qqq qqq")])
    assert counts.tolist() == [[3, 4, 1, 1, 1, 1, 1, 1, *[0] * 12, 2, 2, 2]]
    assert meteor_score(poolable(counts)) == pytest.approx(0.4 / (0.15 * 1.75 + 0.85 * 2.5))


def test_equal_and_empty_sentences():
    pairs = [("a man runs", "a man runs"), ("", "a man"), ("a man", ""), ("", "")]
    assert meteor_score(poolable(counts_of(pairs))).tolist() == pytest.approx([1, 0, 0, 0])


def test_a_pair_with_more_candidates_than_the_buffer_holds():
    counts = counts_of([("a", "a"), ("dog " * 200, "dog " * 100), ("b", "b")])
    assert counts[:, 21].tolist() == [1, 100, 1]


def test_absurd_lengths_are_refused():
    with pytest.raises(DvcError, match="5000 and 5000 words"):
        counts_of([("a " * 5000, "a " * 5000)])


@settings(max_examples=300)
@given(hypothesis=samples.tokenized, reference=samples.tokenized)
def test_counts_equal_the_jars_on_any_pair(java, hypothesis, reference):
    assert not differences(java, [(hypothesis, reference), (hypothesis, hypothesis)])


def test_counts_equal_the_jars_on_long_and_odd_pairs(java):
    texts = samples.generated(samples.WORDS, " ", 150, 60) + samples.generated(
        samples.WORDS[:20], " ", 30, 400
    )
    texts += samples.generated([*"ab1s.,'`- ", "vs", "pp"], "", 12, 3000)
    assert not differences(java, list(zip(texts[::2], texts[1::2], strict=True)))


@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_counts_equal_the_jars_on_real_pairs(java, real_data, count):
    assert not differences(java, real_pairs(real_data, count))


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "jar_lines", lambda _: ["dog", "7 9", "cat", "8"])
    path = tmp_path / "table.gz"
    path.write_bytes(gzip.compress(b"0.1\nbig dog\nhound\n0.2\nbig\nlarge\n0.3\nbig\nhound\n"))
    return path


def test_concurrent_starts_build_the_index_once(table, tmp_path, monkeypatch):
    builds, build = [], index._paraphrase_arrays
    monkeypatch.setattr(index, "_paraphrase_arrays", lambda path: builds.append(path) or build(path))
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(lambda _: index.open_index(tmp_path / "cache", table), range(4)))
    assert len(builds) == 1
    for found in opened:
        assert found.words[found.targets].tolist() == [b"large", b"hound", b"hound"]


@pytest.mark.parametrize("keep", [0, 50, -4])
def test_an_index_cut_short_is_rebuilt(table, tmp_path, keep):
    expected = index.open_index(tmp_path, table).targets.tolist()
    (path,) = tmp_path.glob("*/targets.npy")
    path.write_bytes(path.read_bytes()[:keep])
    assert index.open_index(tmp_path, table).targets.tolist() == expected


def test_a_damaged_table_says_how_to_mend_it(table, tmp_path):
    table.write_bytes(table.read_bytes()[:-12])
    with pytest.raises(DvcError, match=r"table\.gz: damaged.*force-reinstall"):
        index.open_index(tmp_path, table)


def test_an_unwritable_cache_falls_back_with_a_warning(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    warnings = []
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "file")
    monkeypatch.setattr(cache.logger, "warning", lambda message, *_: warnings.append(message))
    assert cache.cache_folder.__wrapped__().is_dir()
    assert "XDG_CACHE_HOME" in warnings[0]
