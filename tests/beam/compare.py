"""Checks that a runner writes the local runner's bytes, for both jobs, and reports a worker's error.

    python -m tests.beam.compare BEAM_FLAG...

With no flags it uses the portable job server that ships with Beam's Python SDK, with worker processes.
Beam's servers listen on every interface, so run this through `loopback.sh`.
"""

import sys
import tempfile
from pathlib import Path

import pytest

from beam_jobs.divide import divide
from dvc_tf.errors import DvcError
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import content, toy_captioner, write_sample


def compare(folder, flags):
    sample = write_sample(folder, videos=450)
    for name, beam_args in (("local", ["--runner=FnApiRunner"]), ("other", flags)):
        preprocess(*sample, folder / name / "records", beam_args=beam_args)
        divide(folder / name / "records", "train", folder / name / "division", toy_captioner(), beam_args)
    for output in ("records", "division"):
        local = content(folder / "local" / output)
        assert local == content(folder / "other" / output), f"the {output} differ"
        print(f"{output}: {len(local)} files are identical")
    next((folder / "other/records").glob("val-*.tfrecord")).write_bytes(b"")
    with pytest.raises(DvcError, match=r"^\S+: video val0: the shard is cut short; [\w ]+ again$"):
        divide(folder / "other/records", "val", folder / "failed", toy_captioner(), flags)
    assert not content(folder / "failed")
    print("a worker's error reaches the user")


def main(flags):
    server = None
    if not flags:
        from apache_beam.runners.portability.local_job_service import LocalJobServicer

        server = LocalJobServicer()
        flags = [
            "--runner=PortableRunner",
            f"--job_endpoint=localhost:{server.start_grpc_server()}",
            "--environment_type=beam:env:harness_subprocess_python:v1",
            f"--environment_config={sys.executable} -m apache_beam.runners.worker.sdk_worker_main",
            "--sdk_location=container",
            "--direct_num_workers=2",
        ]
    try:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), flags)
    finally:
        if server:
            server.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
