import contextlib
import json
import shutil

import numpy as np
import pytest

from dvc_tf.metrics.java import JavaScorers
from tests.metrics.samples import TURKISH


@pytest.fixture(scope="session")
def java():
    """The original programs. METEOR's jar takes seconds to start, so all tests share one.

    It starts under a locale with decimal commas and another lower-case I, which must change nothing.
    """
    if not shutil.which("java"):
        pytest.skip("needs `java` on PATH, to compare with the original programs")
    with contextlib.closing(JavaScorers()) as scorers:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JAVA_TOOL_OPTIONS", TURKISH)
            scorers.meteor_counts([], np.zeros((0, 2), int))
        yield scorers


@pytest.fixture
def write(tmp_path):
    def write(name, value):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
        return str(path)

    return write
