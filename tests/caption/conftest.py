import pytest

from dvc_tf.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs `dvc-tf caption` in a fresh folder, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["caption", *map(str, arguments)]), *capsys.readouterr())
