"""Peak memory of `dvc-tf train` for the paper's DaS(HA), on 1,000 and 10,000 videos of 110 x 500 features."""

import tempfile
from collections.abc import Mapping

from benchmarks.processes import Sides, python


def _peak_megabytes(environment: Mapping[str, str], videos: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        records = f"{folder}/records"
        write = f"from benchmarks import generated; generated.write({records!r}, {videos}, 110, 500)"
        python(environment, "-c", write)
        train = "train", "das", "--records", records, "--out", f"{folder}/run", "--set", "stages.scst=null"
        return round(python(environment, "-m", "dvc_tf", *train, "--max-steps", 3)[0].peak_mb)


def measure(sides: Sides) -> dict[str, int]:
    """The segment captioner is all but untrained, so every sentence has 25 words: the worst case."""
    peaks = {f"peak_mb_{videos}": _peak_megabytes(sides.ours, videos) for videos in (1000, 10000)}
    if sides.release:
        peaks["release_peak_mb_1000"] = _peak_megabytes(sides.release, 1000)
    return peaks
