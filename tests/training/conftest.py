import pytest

from tests.training import tiny
from tests.training.graphs import quick_graphs  # noqa: F401


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    return tiny.records(tmp_path_factory.mktemp("records"))
