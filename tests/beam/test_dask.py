"""On Dask, with one of two worker processes killed, each job gives the default runner's bytes."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import pytest

from beam_jobs.divide import divide
from beam_jobs.options import pipeline_options
from beam_jobs.tasks import run_tasks
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.media.features import make_origin
from dvc_tf.serving import ports
from dvc_tf.workflows.caption import caption
from dvc_tf.workflows.extract import extract
from dvc_tf.workflows.preprocess import preprocess
from tests.beam import cluster
from tests.beam.sample import toy_captioner, write_sample
from tests.media import films
from tests.serving.calls import wait_until

LOCAL = ["--runner=FnApiRunner"]


@pytest.fixture
def dask(s3):
    """After `s3`, so that the workers are pointed at that server too."""
    with cluster.running(workers=2) as running:
        yield running


@pytest.fixture
def videos(tmp_path):
    for number in range(12):
        films.film(tmp_path / "videos" / f"{number} [a].mp4", 100 + 10 * number)
    (tmp_path / "videos" / "bad.mp4").write_text("some text")
    return tmp_path / "videos"


def content(folder):
    names = (name for name in storage.list_files(folder) if name != storage.LOCK_NAME)
    return {name: storage.read_bytes(storage.join(folder, name)) for name in names}


def test_records_go_to_s3(dask, s3, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("beam_jobs.build_records.VIDEOS_PER_SHARD", 2)
    sample = write_sample(tmp_path, videos=22)
    preprocess(*sample, tmp_path / "local", beam_args=LOCAL)
    with cluster.losing_a_worker(dask):
        preprocess(*sample, f"{s3}/records", beam_args=dask.flags)
    assert content(f"{s3}/records") == content(tmp_path / "local")
    ours = [r.getMessage() for r in caplog.records if r.name == "dvc_tf.beam"]
    assert len(ours) == 1 and ours[0].startswith("Dask lost the worker tcp://127.0.0.1:")


def test_a_missing_scheduler_is_one_line(sample, tmp_path):
    address = f"tcp://127.0.0.1:{ports.free_port('127.0.0.1', 0)}"
    flags = ["--runner=DaskRunner", f"--dask_client_address={address}", "--dask_connection_timeout=1"]
    with pytest.raises(DvcError, match=f"^{address}: no Dask scheduler: .*$"):
        preprocess(*sample, tmp_path / "records", beam_args=flags)


def test_a_lost_scheduler_is_one_line(sample, tmp_path, caplog):
    with cluster.running(workers=0) as dask, ThreadPoolExecutor() as pool:
        flags = [*dask.flags, "--dask_connection_timeout=2"]
        job = pool.submit(preprocess, *sample, tmp_path / "records", beam_args=flags)
        wait_until(lambda: "has no worker" in caplog.text or job.done())
        dask.close()
        with pytest.raises(DvcError, match=r"^tcp://\S+: the Dask scheduler has gone.*$"):
            job.result()


@pytest.mark.slow
def test_division_goes_to_s3_and_a_workers_error_is_plain(dask, s3, tmp_path, monkeypatch):
    monkeypatch.setattr("beam_jobs.divide.VIDEOS_PER_SHARD", 5)
    records = tmp_path / "records"
    preprocess(*write_sample(tmp_path, videos=55), records, beam_args=LOCAL)
    divide(records, "train", tmp_path / "local", toy_captioner(), LOCAL)
    with cluster.losing_a_worker(dask):
        divide(records, "train", f"{s3}/division", toy_captioner(), dask.flags)
    assert content(f"{s3}/division") == content(tmp_path / "local")
    next(records.glob("val-*.tfrecord")).write_bytes(b"")
    with pytest.raises(DvcError, match=r"^\S+: video val0: the shard is cut short; [\w ]+ again$"):
        divide(records, "val", f"{s3}/failed", toy_captioner(), dask.flags)


@pytest.mark.slow
def test_features_go_to_s3(dask, s3, videos, tmp_path):
    failure = r"^1 of 13 videos failed.*\n.*bad.mp4: not a video.*$"
    with pytest.raises(DvcError, match=failure):
        extract(videos, tmp_path / "local", encoder="pixels", beam_args=LOCAL)
    with cluster.losing_a_worker(dask), pytest.raises(DvcError, match=failure):
        extract(videos, f"{s3}/features", encoder="pixels", beam_args=dask.flags)
    assert content(f"{s3}/features") == content(tmp_path / "local")


@pytest.mark.slow
def test_captions_go_to_s3(dask, s3, videos, tmp_path):
    from tests.serving import tiny

    origin = make_origin("pixels").to_json()
    model = tiny.export(tmp_path / "model" / "1", width=origin["width"], origin=origin).parent
    local = caption(videos, model=model, out=tmp_path / "local" / "all.json")
    with cluster.losing_a_worker(dask):
        spread = caption(videos, model=model, out=f"{s3}/captions/all.json", beam_args=dask.flags)
    assert spread == local and (len(local.videos), len(local.failures)) == (12, 1)
    assert storage.read_bytes(f"{s3}/captions/all.json") == (tmp_path / "local" / "all.json").read_bytes()


@pytest.mark.slow
def test_a_task_that_kills_every_worker_fails_alone(dask, tmp_path, caplog):
    class Fragile(beam.DoFn):
        def process(self, numbered):
            if numbered[1] == "!":
                os.kill(os.getpid(), signal.SIGKILL)
            yield numbered

    def relieve():
        wait_until(lambda: "has no worker" in caplog.text)
        dask.add_worker()

    relief = threading.Thread(target=relieve)
    relief.start()
    options = pipeline_options(dask.flags)
    results = run_tasks("Job", Fragile(), "ab!cd", [1] * 5, str(tmp_path), options, lost=lambda _: "?")
    relief.join()
    assert "".join(results) == "ab?cd"
