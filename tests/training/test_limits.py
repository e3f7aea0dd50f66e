import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from dvc_tf.errors import DvcError
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs import catalog

for change in ("decoding.beams=10000", "decoding.samples=100000", "units=99999", "proposer.anchors=9999"):
    try:
        catalog.with_defaults(load_recipe("das", [change]))
    except DvcError as error:
        print(" ".join(str(error).split()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_settings_are_refused_within_a_memory_cap():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert ["over the limit" in line for line in done.stdout.splitlines()] == [True] * 4
