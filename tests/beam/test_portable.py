import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [[], ["--runner=FnApiRunner", "--direct_running_mode=multi_processing", "--direct_num_workers=2"]],
    ids=["job server", "local processes"],
)
def test_worker_processes_write_the_local_runners_bytes(flags):
    isolated = ["sh", HERE / "loopback.sh"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a network namespace, since Beam's servers listen on every interface")
    command = [*isolated, sys.executable, "-m", "tests.beam.compare", *flags]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("identical") == 2
