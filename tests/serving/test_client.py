import contextlib
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from dvc_tf.errors import DvcError
from dvc_tf.serving import captioning, protocol
from dvc_tf.serving.client import RestClient, connect
from dvc_tf.serving.embedded import embedded_server
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip, Event, Evidence
from tests.serving import tiny
from tests.serving.calls import states, wait_until

REQUEST = ("describe", {"request": np.zeros(1, np.int32)})


@pytest.fixture(scope="module")
def model(tiny_exports):
    return ExportedModel(tiny_exports["one"])


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.remote.FIRST_PAUSE", 0.001)


@contextlib.contextmanager
def scripted(*replies):
    """A server that gives these (status, body) replies in turn; None hangs up and "hang" says nothing."""
    paths, done = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            reply = replies[len(paths)]
            paths.append(self.path)
            if reply == "hang":
                done.wait(60)
            elif reply:
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(reply[1])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", paths
        finally:
            done.set()
            server.shutdown()


def test_events_carry_times_text_scores_and_evidence(model):
    clip = Clip(np.zeros((2, 4), np.float64), 8.0, np.array([[4, 8]]))
    words = "one 人 2 0"
    assert model.caption([clip]) == [
        [Event(4, 8, words, 0.5, (Evidence(words, 0.25), Evidence(words, 0.75)))]
    ]


def test_many_mixed_clips_keep_their_order_in_bounded_requests(model, monkeypatch):
    monkeypatch.setattr(captioning, "MAX_PADDED_BYTES", 16 * 100)
    lengths = np.random.default_rng(0).permutation([*range(1, 30), 60, 300]).tolist()
    clips = [tiny.clip(rows, segments=[[0, 1]] * (rows % 4) if rows % 3 == 0 else None) for rows in lengths]
    sizes = []

    def predict(signature, inputs):
        if signature != "describe":
            sizes.append([len(row) // 16 for row in inputs["features_bytes"]])
        return model.predict(signature, inputs)

    for clip, events in zip(clips, captioning.Model(predict, "model").caption(clips), strict=True):
        count = 2 if clip.segments is None else len(clip.segments)
        assert [event.sentence for event in events] == [tiny.sentence("one", clip.features)] * count
    assert max(map(len, sizes)) == captioning.MAX_CLIPS
    assert all(len(rows) == 1 or len(rows) * max(rows) <= 100 for rows in sizes)
    assert model.caption([]) == []


@pytest.mark.parametrize(
    ("clip", "words"),
    [
        (tiny.clip(4, width=2), r"shape \[4, 2\], but the model takes \[rows, 4\]"),
        (Clip(np.zeros(4), 1), "shape"),
        (Clip(np.zeros((0, 4)), 1), "number of rows"),
        (Clip(np.full((2, 4), np.nan), 1), "NaN"),
        (Clip(np.full((2, 4), 1e300), 1), "infinity"),
        (Clip(np.zeros((2, 4)), 0), "duration"),
        (tiny.clip(4, segments=[[0, 1]] * 4), "too many"),
        (tiny.clip(4, segments=[0, 1]), "segments have shape"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_clip_is_named(model, clip, words):
    with pytest.raises(DvcError, match=f"clip 2 of 2: .*{words}"):
        model.caption([tiny.clip(9), clip])


def test_a_model_that_finds_no_events_asks_for_segments(model, monkeypatch):
    monkeypatch.setitem(model.description, "finds_events", False)
    with pytest.raises(DvcError, match="give it segments"):
        model.caption([tiny.clip(2)])


@pytest.mark.parametrize(("text", "words"), [('{"format_version": 2}', "upgrade"), ("[]", "not written by")])
def test_a_foreign_description_is_refused(text, words):
    with pytest.raises(DvcError, match=words):
        captioning.Model(lambda *_: {"description": np.array([text], object)}, "model")


@pytest.mark.parametrize("transport", ["url", "grpc_url"])
def test_a_swap_to_another_width_is_never_misread(model_base, tiny_exports, monkeypatch, transport):
    with embedded_server(model_base, poll_seconds=0.02) as at, connect(getattr(at, transport)) as client:
        assert client.description["feature_width"] == 4
        to_request = protocol.to_request

        def swap_first(clips):
            tiny.publish(tiny_exports["two"], model_base, 2)
            wait_until(lambda: states(f"{at.url}/v1/models/dvc").get(2) == "AVAILABLE")
            return to_request(clips)

        monkeypatch.setattr(protocol, "to_request", swap_first)
        with pytest.raises(DvcError, match=r"takes \[rows, 2\]"):
            client.caption([tiny.clip(3)])


def test_a_busy_server_and_a_lost_connection_are_retried():
    with scripted((503, b"<html>"), None, (429, b"{}"), (200, b'{"outputs": ["x"]}')) as (url, paths):
        assert RestClient(f"{url}/proxy/", "a b").predict(*REQUEST)["description"].tolist() == ["x"]
    assert paths == ["/proxy/v1/models/a%20b:predict"] * 4


@pytest.mark.parametrize(
    ("reply", "tries", "words"),
    [
        ((503, b'{"error": "full"}'), 3, "full"),
        ((400, b'{"error": "wrong"}'), 1, "wrong"),
        ((200, b"<html>"), 1, "not a reply of TF Serving"),
        ((302, b""), 1, "HTTP 302"),
        ("hang", 1, "no reply within"),
    ],
)
def test_retries_are_bounded_and_only_where_they_can_help(reply, tries, words):
    with scripted(*[reply] * 9) as (url, paths):
        with pytest.raises(DvcError, match=f"^{url}: .*{words}"):
            RestClient(url, retries=2, timeout=0.2 if reply == "hang" else 60).predict(*REQUEST)
        wait_until(lambda: len(paths) == tries, 10)


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_an_absent_server_is_a_clear_error(scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}"
        with connect(url, retries=1) as client, pytest.raises(DvcError, match=f"^{url}: .*refused"):
            client.caption([tiny.clip(2)])


@pytest.mark.parametrize(
    "url",
    [
        "",
        "ftp://127.0.0.1",
        "http://",
        "http://127.0.0.1:port",
        "grpc://127.0.0.1",
        "http://a:secret@127.0.0.1",
    ],
)
def test_a_bad_address_is_refused(url):
    with pytest.raises(DvcError, match="address") as caught:
        connect(url)
    assert "secret" not in str(caught.value)


PROGRAM = """
import atexit, gc, logging, sys, threading, numpy
from concurrent.futures import ThreadPoolExecutor
from dvc_tf.serving.client import connect
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip

def check(model):
    def caption(rows):
        together.wait(60)
        return model.caption([Clip(numpy.ones((rows, 4)), 1)])[0][0].sentence

    lengths, together = range(1, 49), threading.Barrier(24)
    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(caption, lengths)) == [f"one 人 {rows} {4 * rows}" for rows in lengths]

gc.disable()  # Searching TensorFlow's objects takes seconds.
atexit.register(gc.freeze)
logging.basicConfig()
rest, grpc, folder = sys.argv[1:]
check(connect(rest))
assert "tensorflow" not in sys.modules
check(ExportedModel(folder))
check(connect(grpc))
"""


def test_threads_share_a_model_in_silence_and_rest_needs_no_tensorflow(model_base, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    with embedded_server(model_base) as at:
        command = [sys.executable, "-c", PROGRAM, at.url.removeprefix("http://"), at.grpc_url, model_base]
        program = subprocess.run(command, capture_output=True, text=True)
    assert (program.returncode, program.stdout, program.stderr) == (0, "", "")
