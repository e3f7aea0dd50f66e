import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.cli.main import main
from dvc_tf.metrics.detection import overlaps
from dvc_tf.metrics.soda import soda
from dvc_tf.timeline import Event

events = st.lists(st.builds(Event, st.integers(0, 6), st.integers(0, 6)), max_size=8)


@settings(max_examples=200)
@given(events, events)
def test_overlaps_are_the_pairs_that_share_time(ours, theirs):
    found = overlaps(ours, theirs, "a")
    assert list(zip(found.predicted, found.true, strict=True)) == [
        (i, j)
        for i, a in enumerate(ours)
        for j, b in enumerate(theirs)
        if min(a.end, b.end) > max(a.start, b.start)
    ]


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9))
def test_soda_equals_the_full_table(seed, true, predicted):
    weights = np.random.default_rng(seed).normal(size=(true, predicted)).clip(0)
    best = np.zeros((true + 1, predicted + 1))
    for (i, j), weight in np.ndenumerate(weights):
        best[i + 1, j + 1] = max(best[i, j + 1], best[i + 1, j], best[i, j] + weight)
    assert soda(*weights.nonzero(), weights[weights > 0], true, predicted)[0] == best[-1, -1] / predicted


def submission(spans):
    return {"results": {"a": [{"timestamp": span, "sentence": "A dog runs."} for span in spans]}}


@pytest.mark.parametrize(
    ("scale", "shift", "cause"),
    [
        (25, 0, "count frames"),
        (1000, 0, "milliseconds"),
        (1, 3600, "1:00:00"),
        (1, 30, "in seconds"),
        (1, 0, ""),
    ],
)
def test_times_that_never_meet_get_their_likely_cause(write, capsys, scale, shift, cause):
    spans = np.array([[0, 10], [10, 25]])
    ours, true = write("p.json", submission(spans.tolist())), submission((scale * spans + shift).tolist())
    assert main(["evaluate", ours, "--references", write("t.json", true), "--proposals"]) == 0
    err = capsys.readouterr().err
    assert cause in err and ("no prediction overlaps" in err) == bool(cause)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_long_videos_are_scored_or_refused_within_a_memory_cap(write):
    apart = write("apart.json", submission([[i, i + 1] for i in range(20_000)]))
    heaped = write("heaped.json", submission([[0, 1]] * 20_000))
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))\n"
        "from dvc_tf.cli.main import main\n"
        f"assert main(['evaluate', {apart!r}, '--references', {apart!r}, '--json']) == 0\n"
        f"assert main(['evaluate', {heaped!r}, '--references', {heaped!r}]) == 1\n"
        f"assert main(['evaluate', {apart!r}, '--references', {apart!r}, '--bootstrap', '1000000000']) == 1\n"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["scores"]["SODA_c"] == pytest.approx(1)
    assert "video a: predictions and references overlap in more than the limit of 1,000,000" in done.stderr
