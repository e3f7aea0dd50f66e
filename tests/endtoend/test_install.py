"""The demo, installed outside the checkout. Needs the package index."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_runs(source, tmp_path):
    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    assert not [
        *tmp_path.glob("venv/lib/*/site-packages/configs"),
        *tmp_path.glob("venv/lib/*/site-packages/serving"),
    ]
    output = run("venv/bin/dvc-tf", "demo")
    served, true = (set(re.findall(rf"^  {kind} .* s  (.*)$", output, re.M)) for kind in ("endpoint", "true"))
    assert served & true, output
    assert "<video" in (tmp_path / "demo" / "page.html").read_text()
