import subprocess
import sys

import pytest

import dvc_tf
from dvc_tf.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_a_function_and_an_example(command, capsys):
    assert getattr(dvc_tf, command).__doc__
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"dvc-tf {command}" in capsys.readouterr().out.split("example")[-1]


def test_help_loads_no_heavy_library():
    script = """
import contextlib, sys
from dvc_tf.cli.main import COMMANDS, main
for words in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
sys.exit(", ".join({"tensorflow", "keras", "apache_beam", "numba", "av"} & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "train das --records {0} --out {0}/run",
        "train nothing --records {0} --out {0}/run",
        "predict {0} --records {0} --split val --out {0}/out.json",
        "export {0} --out {0}/model",
        "reproduce das --records {0} --out {0}/table",
        "demo --out {0}",
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(arguments, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main([word.format(tmp_path) for word in arguments.split()]) == 1
    printed = capsys.readouterr()
    assert not printed.out and printed.err.startswith("dvc-tf: error: ") and printed.err.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
