import pytest

from tests.pretrained import tiny


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("smolvlm"))
