import contextlib
import json
import shutil

import pytest

from dvc_tf.metrics.java import JavaScorers


@pytest.fixture(scope="session")
def java():
    """The original programs. METEOR's jar takes seconds to start, so all tests share one."""
    if not shutil.which("java"):
        pytest.skip("needs `java` on PATH, to compare with the original programs")
    with contextlib.closing(JavaScorers()) as scorers:
        yield scorers


@pytest.fixture
def write(tmp_path):
    def write(name, value):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
        return str(path)

    return write
