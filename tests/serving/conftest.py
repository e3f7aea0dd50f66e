import gc

import pytest

from tests.serving import tiny


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Each change of version collects garbage, and would search all of TensorFlow's objects for it."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def tiny_exports(tmp_path_factory):
    """Two version folders, of different words and widths."""
    folder = tmp_path_factory.mktemp("tiny")
    return {"one": tiny.export(folder / "one", "one"), "two": tiny.export(folder / "two", "two", width=2)}


@pytest.fixture
def model_base(tiny_exports, tmp_path):
    tiny.publish(tiny_exports["one"], tmp_path / "model", 1)
    return tmp_path / "model"
