import pytest

from tests.training import tiny


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    return tiny.records(tmp_path_factory.mktemp("records"))
