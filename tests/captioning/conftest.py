import pytest

from dvc_tf.cli.main import main
from tests.captioning.stand_in import StandIn


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs `dvc-tf caption` in a fresh folder, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["caption", *map(str, arguments)]), *capsys.readouterr())


@pytest.fixture
def model(monkeypatch):
    backend = StandIn()
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: backend)
    return backend
