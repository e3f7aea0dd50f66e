import pytest

from tests.beam.sample import write_sample


@pytest.fixture
def sample(tmp_path):
    return write_sample(tmp_path)
