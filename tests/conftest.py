import gc
import inspect
import logging
import os
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from dvc_tf import runtime
from tests.storage import s3_server

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
runtime.configure()
# Tracing a graph makes millions of objects that stay, and the collector would search them again and again.
gc.set_threshold(100_000, 20, 100)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _restore_logging():
    """The command line sends the log to the stream that is standard error at that moment."""
    yield
    logger = logging.getLogger("dvc_tf")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def _no_seals_of_other_tests(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / uuid.uuid4().hex))


@pytest.fixture(autouse=True, scope="module")
def _no_modules_of_other_files(tmp_path_factory):
    """A module that a test wrote would hide its namesake in whichever file the worker runs next."""
    path, imported = sys.path[:], set(sys.modules)
    yield
    sys.path[:] = path
    for name in set(sys.modules) - imported:
        file = inspect.getattr_static(sys.modules[name], "__file__", None)
        if isinstance(file, str) and Path(file).is_relative_to(tmp_path_factory.getbasetemp()):
            del sys.modules[name]


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets; docs/development.md gives its layout."""
    folder = os.environ.get("DVC_TF_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set DVC_TF_TEST_DATA")
    return Path(folder)


@pytest.fixture(scope="session")
def object_store():
    with s3_server.running() as server:
        yield server


@pytest.fixture
def s3(object_store, monkeypatch):
    """The URL of a new bucket on moto's server. This process and those that it starts are pointed there."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in object_store.environment.items():
        monkeypatch.setenv(name, value)
    return object_store.new_bucket()
