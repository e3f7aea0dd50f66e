"""Folders of features, journals, records and seals hold these values."""

import numpy as np
import pytest

from dvc_tf.storage import digests, seals

STORED = {
    ("a.mp4", 0): "5feceb66 5feceb66 5df6e0e2 e3b0c442 296fcee6 78f3dfcf",
    ("a.mp4", 600_001): "2a92bbce 48f5113a a2be930d 831d8574 c9c92e56 b6d6b1b4",
    ("a.mp4", 17_000_003): "0a445373 04b63456 7dff423a 4bb6827e 5d28b0cb 65f83a2e",
    ("é.json", 40): "fa9c66c9 a4418c09 42abf383 a34dfd3c 485e8107 eacf187f",
}


@pytest.mark.parametrize(("name", "size"), STORED)
def test_digests_keep_their_values(tmp_path, name, size):
    data = np.random.RandomState(0).bytes(size) if name.endswith(".mp4") else b"{}\r\n" * (size // 4)
    (tmp_path / name).write_bytes(data)
    path = str(tmp_path / name)
    found = [digests.at_a_glance(path), digests.sampled(path), digests.of_files([path]), digests.short(data)]
    found += [seals.of(path, path), seals.of(path, path, by_person=True)]
    assert " ".join(digest[:8] for digest in found) == STORED[name, size]
