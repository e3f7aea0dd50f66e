import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dvc_tf import storage
from dvc_tf.cli.main import main
from dvc_tf.serving import ports
from dvc_tf.serving.client import connect
from dvc_tf.workflows.serve import serve
from tests.serving.calls import states, wait_until


@pytest.fixture
def binary(tmp_path, monkeypatch):
    """Puts a mock of TF Serving on PATH, which notes its process id and flags and then runs some code."""
    folder, note = tmp_path / "bin", tmp_path / "note.json"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(code=""):
        path = folder / "tensorflow_model_server"
        path.write_text(
            f"#!{sys.executable}\nimport json, os, sys, time\n"
            f"with open('{note}.tmp', 'w') as file: json.dump([os.getpid(), *sys.argv[1:]], file)\n"
            f"os.rename('{note}.tmp', '{note}')\n{code}"
        )
        path.chmod(0o755)
        return note

    return install


@pytest.fixture
def everywhere(monkeypatch):
    """Loopback stands in for 0.0.0.0, so that no test listens on every interface."""
    monkeypatch.setattr("dvc_tf.workflows.serve.EVERY_INTERFACE", ("127.0.0.1",))


def test_the_real_server_is_started_for_every_interface(model_base, binary, everywhere, capsys, monkeypatch):
    note, port = binary(), ports.free_port("127.0.0.1", 0)
    monkeypatch.chdir(model_base.parent)
    assert main(["serve", "model", "--port", str(port), "--name", "cams", "--timeout", "7"]) == 0
    flags = dict(flag.split("=") for flag in json.loads(note.read_text())[1:])
    log = capsys.readouterr().err
    assert f"grpc://127.0.0.1:{flags.pop('--port')}\n" in log
    assert flags == {
        "--model_name": "cams",
        "--model_base_path": str(model_base),
        "--rest_api_port": str(port),
        "--rest_api_timeout_in_ms": "7000",
        "--enable_profiler": "false",
    }
    assert "Starting TF Serving" in log and "every interface" in log and "/v1/models/cams:caption" in log


def test_its_failure_is_ours(model_base, binary, everywhere, capsys):
    binary("sys.exit(3)")
    assert main(["serve", str(model_base), "--port", "0"]) == 1
    assert "ended with status 3" in capsys.readouterr().err


def test_it_is_stopped_with_us(model_base, binary, everywhere):
    note, stop = binary("time.sleep(100)"), threading.Event()
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(serve, model_base, port=0, stop=stop)
        try:
            wait_until(note.exists)
        finally:
            stop.set()
        serving.result()
    with pytest.raises(ProcessLookupError):
        os.kill(json.loads(note.read_text())[0], 0)


@pytest.mark.parametrize(("options", "reason"), [({}, "alone"), ({"embedded": True}, "as asked")])
def test_the_real_server_is_not_started_on_loopback(model_base, binary, monkeypatch, options, reason):
    note, stop, lines = binary(), threading.Event(), []
    monkeypatch.setattr("dvc_tf.workflows.serve.logger.info", lambda text, *args: lines.append(text % args))
    stop.set()
    serve(model_base, port=0, stop=stop, **options)
    assert "embedded server" in lines[0] and reason in lines[0] and not note.exists()


def test_a_model_in_s3_is_not_handed_to_the_real_server(model_base, binary, everywhere, s3):
    storage.copy_folder(model_base, f"{s3}/model")
    note, stop = binary(), threading.Event()
    with ThreadPoolExecutor() as pool:
        port = ports.free_port("127.0.0.1", 0)
        serving = pool.submit(serve, f"{s3}/model", port=port, stop=stop)
        try:
            with connect(f"http://127.0.0.1:{port}", retries=8) as model:
                assert model.description["feature_width"]
        finally:
            stop.set()
        serving.result()
    assert not note.exists()


def test_the_port_is_open_while_tensorflow_loads(tmp_path, monkeypatch):
    (tmp_path / "1").mkdir()
    port = ports.free_port("127.0.0.1", 0)

    def load():
        socket.create_connection(("127.0.0.1", port)).close()
        raise KeyboardInterrupt

    monkeypatch.setattr("dvc_tf.runtime.load_tensorflow", load)
    assert main(["serve", str(tmp_path), "--embedded", "--port", str(port)]) == 130


def test_the_command_serves_until_sigterm(model_base, binary):
    command = [sys.executable, "-m", "dvc_tf", "serve", str(model_base), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "embedded server, as tensorflow_model_server is not on PATH" in process.stderr.readline()
            line = next(line for line in process.stderr if line.startswith("REST"))
            assert states(re.search(r"http://127\.0\.0\.1:\S+", line)[0]) == {1: "AVAILABLE"}
            process.send_signal(signal.SIGTERM)
            output, log = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, output) == (0, "") and "Traceback" not in log


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("{base}/none --port 0", "cannot list"),
        ("{base}/1 --port 0", "this is one version"),
        ("{base}/1/variables --port 0", "dvc-tf export"),
        ("{base} --port 0 --name a/b", "name may hold"),
        ("{base} --port 70000", "cannot listen on 127.0.0.1:70000"),
        ("{base} --port {taken}", "already in use"),
        ("{base} --port 0 --grpc-port {taken}", "already in use"),
        ("{base} --port {taken} --grpc-port {taken}", "cannot share"),
        ("{base} --port 0 --max-queue 0", "max_queue must be"),
        ("{base} --port 0 --timeout nan", "timeout must be"),
        ("{base} --port 0 --max-video-seconds nan", "max_video_seconds must be"),
        ("--port 0", "give one of"),
        ("{base} --pretrained --port 0", "give one of"),
        ("--pretrained --port 0 --embedded", "go with a MODEL_BASE"),
        ("--pretrained --port {taken}", "already in use"),
        ("--server ftp://127.0.0.1 --port 0", "not a server's address"),
    ],
)
def test_mistakes_get_a_clear_error(model_base, binary, capsys, arguments, words):
    with ports.listen("127.0.0.1", 0) as taken:
        filled = [word.format(base=model_base, taken=taken.getsockname()[1]) for word in arguments.split()]
        assert main(["serve", *filled]) == 1
    assert words in capsys.readouterr().err
