import logging

import pytest


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def log(caplog, monkeypatch):
    """The command line stops our messages from reaching pytest's handler."""
    monkeypatch.setattr(logging.getLogger("dvc_tf"), "propagate", True)
    return caplog
