import logging
import signal
import threading
from unittest import mock

import apache_beam as beam
import pytest

from beam_jobs import worker
from beam_jobs.options import pipeline_options
from beam_jobs.tasks import run_tasks
from dvc_tf.errors import DvcError

OPTIONS = ["--runner=FnApiRunner"]
shown = threading.Event()


def test_a_job_is_one_chain_and_a_missing_result_is_an_error(tmp_path, monkeypatch):
    """Dask computes only the last sink, and reports success whatever it left out."""
    leaves, run = [], beam.Pipeline.run

    class Leaves(beam.pipeline.PipelineVisitor):
        def visit_transform(self, node):
            leaves.append(node)

    def forgetful(pipeline):
        pipeline.visit(Leaves())
        monkeypatch.setattr(beam.Pipeline, "run", run)
        return run(beam.Pipeline(options=pipeline.options))

    monkeypatch.setattr(beam.Pipeline, "run", forgetful)
    with pytest.raises(DvcError, match="ended as DONE, but 2 of its 2 results are missing"):
        run_tasks("Job", beam.DoFn(), "ab", [1, 1], str(tmp_path), pipeline_options(OPTIONS))
    assert [[value.producer for value in node.inputs] for node in leaves[1:]] == [[n] for n in leaves[:-1]]
    assert not any(node.side_inputs or len(node.outputs) > 1 for node in leaves)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("fault", [None, OSError("no job server")])
def test_a_stopped_command_cancels_its_job(tmp_path, monkeypatch, caplog, number, fault):
    def wait():
        assert callable(signal.getsignal(number)), "the signal would end the process at once"
        signal.getsignal(number)(number, None)

    job = mock.Mock(wait_until_finish=wait, cancel=mock.Mock(side_effect=fault))
    monkeypatch.setattr(beam.Pipeline, "run", lambda _: job)
    options = pipeline_options(["--runner=PortableRunner", "--job_endpoint=127.0.0.1:1"])
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    try:
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            run_tasks("Job", beam.DoFn(), "ab", [1, 1], str(tmp_path), options)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert job.cancel.call_count == 1 and not list(tmp_path.iterdir())
    assert ("could not be cancelled: no job server" in caplog.text) == bool(fault)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


class WaitsForALine(beam.DoFn):
    def process(self, numbered):
        yield numbered[0], numbered[0] == 0 or shown.wait(60)


def test_progress_is_logged_while_the_default_runner_works(tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr("dvc_tf.progress.LINE_SECONDS", 0)
    monkeypatch.setattr("dvc_tf.progress.logger.info", lambda _, line: (lines.append(line), shown.set()))
    options = pipeline_options(OPTIONS)
    assert run_tasks("Job", WaitsForALine(), "ab", [3, 1], str(tmp_path), options) == [True, True]
    assert lines[0].startswith("Job: 75%, 00:") and lines[0].endswith(" left, 3 of 4 videos")
    assert not list(tmp_path.iterdir())


class Counts(beam.DoFn):
    def __init__(self):
        self.calls = []

    def setup(self):
        self.calls.append("setup")

    def process(self, numbered):
        self.calls.append(numbered[1])
        logging.getLogger("dvc_tf.video").warning("%s is odd", numbered[1])
        yield numbered[0], 1 / len(numbered[1])


def test_a_worker_is_set_up_once_repeats_nothing_and_takes_no_error_for_a_crash(tmp_path):
    counts = Counts()
    worker.RunAndSave(counts, str(tmp_path), True).process((0, "nobody waits for this"))
    (tmp_path / worker.WANTED).touch()
    for task in [(0, "a"), (1, "b"), (0, "a")]:
        worker.RunAndSave(counts, str(tmp_path), True).process(task)
    assert counts.calls == ["setup", "a", "b"]
    assert (tmp_path / "1.json").read_text() == '{"result": 1.0, "warnings": ["b is odd"]}'
    for _ in range(worker.MOST_TRIES + 1):
        with pytest.raises(ZeroDivisionError):
            worker.RunAndSave(counts, str(tmp_path), True).process((2, ""))
    worker.unload()
