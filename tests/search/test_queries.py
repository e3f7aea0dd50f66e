"""What the frame encoder is given for a text."""

import numpy as np
import pytest

from dvc_tf.moments import pictures


@pytest.mark.parametrize(("text", "read"), [("a dog", "a video of a dog"), ("a dog runs", "a dog runs")])
def test_a_word_or_two_are_read_as_a_sentence(text, read, monkeypatch):
    given = []
    monkeypatch.setattr(pictures, "text_encoder", lambda *_: lambda text: given.append(text) or np.ones(4))
    monkeypatch.setattr(pictures, "_everyday_row", lambda *_: np.zeros(4, np.float32))
    pictures.query_maker(None, "", "")(text)
    assert given == [read]
