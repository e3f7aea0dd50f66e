"""`:caption`: a video in, the JSON of `dvc-tf caption` out."""

import contextlib
import json
import re
import select
import shutil
import socket
import sys
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import urllib3
from starlette.exceptions import HTTPException

from dvc_tf.captioning.pretrained import captioner
from dvc_tf.media import encoders, pixels
from dvc_tf.media.features import make_origin
from dvc_tf.serving import http_server, ports
from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import embedded_server, running_server
from dvc_tf.workflows import serve_videos
from dvc_tf.workflows.caption import caption
from dvc_tf.workflows.serve import logger, serve
from tests.media import films
from tests.pretrained import tiny as tiny_vlm
from tests.serving import tiny
from tests.serving.calls import call, states, wait_until

DESCRIBE = json.dumps({"signature_name": "describe", "instances": [0]})
ORIGIN = make_origin("pixels", 2).to_json()


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny.export(tmp_path_factory.mktemp("pixels") / "1", width=ORIGIN["width"], origin=ORIGIN).parent


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Each is called `video`, as in a reply."""
    folder = tmp_path_factory.mktemp("clips")
    kinds = ["mp4", "mkv", "ts", "avi", "mov", "flv", "h264", "mp4"]
    return [films.film(folder / str(n) / f"video.{kind}", 20 + 5 * n) for n, kind in enumerate(kinds)]


@pytest.fixture
def spool(tmp_path, monkeypatch):
    """Lists the uploads that are on disk."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: [path for path in tmp_path.glob(".tmp-*") if path.is_dir()]


@contextlib.contextmanager
def serving(*arguments, port=0, **options):
    """Yields the `:caption` URL that `serve` prints."""
    lines, stop = [], threading.Event()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(logger, "info", lambda text, *args: lines.append(text % args))
        server = pool.submit(serve, *arguments, port=port, stop=stop, **options)
        try:
            wait_until(lambda: server.done() or ":caption" in "".join(lines))
            assert not server.done(), server.result()
            yield re.search(r"http://127\.0\.0\.1:\S+:caption", "\n".join(lines))[0]
        finally:
            stop.set()
        server.result()


def rounded(item):
    """A request that joins a batch may differ from a lone one in a score's last float32 bit."""
    return {key: pytest.approx(value, rel=1e-6) if key == "score" else value for key, value in item.items()}


def expected(clip, **options):
    return 200, json.loads(caption(clip, **options).render("json"), object_hook=rounded)


@pytest.mark.parametrize("where", ["embedded", "in front"])
def test_eight_clients_get_the_commands_captions(base, clips, spool, where):
    answers = [expected(clip, model=base) for clip in clips]
    assert len({repr(answer) for answer in answers}) == len(clips)
    whole = clips[0].read_bytes()
    broken = [b"", b"some text", whole[: len(whole) // 2], np.random.default_rng(0).bytes(50_000)]

    def client(number):
        for turn in range(3):
            own = (number + turn) % len(clips)
            assert call(url, clips[own].read_bytes()) == answers[own]
            status, reply = call(url, broken[own % len(broken)])
            assert status == 400 and reply["error"].startswith("video: ")

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        if where == "embedded":
            url = stack.enter_context(serving(base, embedded=True))
        else:
            url = stack.enter_context(serving(server=stack.enter_context(running_server(base))))
        list(pool.map(client, range(8)))
        assert states(url.removesuffix(":caption")) == {1: "AVAILABLE"}
        assert call(url.replace("dvc:", "other:"), whole)[0] == 404
    assert not spool()


def test_eight_large_uploads_are_not_held_in_memory(base, clips):
    megabyte, size = bytes(2**20), 24

    def client(_):
        padding = (8 + size * 2**20).to_bytes(4) + b"free"
        body = iter([clips[0].read_bytes(), padding, *[megabyte] * size])
        reply = urllib3.request("POST", url, body=body, retries=False, timeout=120)
        return reply.status, reply.json()

    answer = expected(clips[0], model=base)
    with serving(base, embedded=True) as url, ThreadPoolExecutor(8) as pool:
        tracemalloc.start()
        try:
            assert list(pool.map(client, range(8))) == [answer] * 8
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 8 * size * 2**20 / 6


def test_an_upload_makes_the_server_read_no_other_file_or_address(base, clips):
    with ports.listen("127.0.0.1", 0) as other, serving(base, embedded=True) as url:
        address = f"http://127.0.0.1:{other.getsockname()[1]}/video.ts"
        for target in (clips[2], f"file://{clips[2]}", address):
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
                str(target),
            ):
                assert call(url, playlist.encode())[0] == 400
        assert not select.select([other], [], [], 0)[0]


def test_size_length_and_forms_are_refused(base, clips, spool):
    with serving(base, embedded=True, max_body_mb=0.1, max_video_seconds=2.2) as url:
        assert call(url, clips[0].read_bytes())[0] == 200
        too_long = {"error": "video: it lasts 5.5 s, and this server's limit is 2.2 s"}
        assert call(url, clips[-1].read_bytes()) == (400, too_long)
        assert call(url, bytes(110_000))[0] == 413
        assert urllib3.request("POST", url, body=iter([bytes(60_000)] * 2)).status == 413
        form = urllib3.request("POST", url, fields={"file": ("a.mp4", clips[0].read_bytes())})
        assert form.status == 400 and "--data-binary" in form.json()["error"]
    assert not spool()


def test_the_queue_is_bounded_and_a_client_that_leaves_frees_its_place(base, clips, spool, monkeypatch):
    entered, go, reply, video = [], threading.Event(), serve_videos._reply, clips[0].read_bytes()

    def held(*arguments):
        entered.append(arguments)
        go.wait(60)
        return reply(*arguments)

    monkeypatch.setattr(serve_videos, "_reply", held)
    monkeypatch.setattr(serve_videos, "MOST_AT_ONCE", 1)
    with serving(base, embedded=True, max_queue=2) as url, ThreadPoolExecutor() as pool:
        first, at = pool.submit(call, url, video), urllib3.util.parse_url(url)
        wait_until(lambda: entered)
        with socket.create_connection((at.host, at.port)) as second:
            head = f"POST {at.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(video)}\r\n\r\n"
            second.sendall(head.encode() + video)
            wait_until(lambda: len(spool()) == 2)
            assert call(url, video)[0] == 503
        wait_until(lambda: len(spool()) == 1)
        go.set()
        assert first.result()[0] == 200
    assert len(entered) == 1 and not spool()


def test_a_model_of_other_features_says_so(model_base, clips):
    with serving(model_base, embedded=True) as url:
        status, reply = call(url, clips[0].read_bytes())
    assert status == 400 and "not made by `dvc-tf extract`" in reply["error"]


def test_it_stands_in_front_of_the_binary_that_it_starts(base, clips, tmp_path, monkeypatch):
    """The binary is a mock that only waits; the embedded server answers on its port."""
    binary = tmp_path / "tensorflow_model_server"
    binary.write_text(f"#!{sys.executable}\nimport time\ntime.sleep(300)\n")
    binary.chmod(0o755)
    monkeypatch.setattr("dvc_tf.workflows.serve.EVERY_INTERFACE", ("127.0.0.1",))
    monkeypatch.setattr(shutil, "which", lambda _: str(binary))
    monkeypatch.setattr("dvc_tf.serving.remote.FIRST_PAUSE", 0.001)
    port, video = ports.free_port("127.0.0.1", 0), clips[0].read_bytes()
    with serving(base, port=port) as url:
        assert call(url, video)[0] == call(url.removesuffix(":caption"))[0] == 503
        with embedded_server(base, port=port):
            assert call(url, video) == expected(clips[0], model=base)


def test_with_no_trained_model(clips, tmp_path, monkeypatch):
    folder = tiny_vlm.write(tmp_path / "smolvlm")
    monkeypatch.setattr(encoders, "find", lambda *_: None)
    monkeypatch.setattr(encoders, "load", lambda _: pixels.encode)
    monkeypatch.setattr(encoders, "load_text", lambda _: lambda text: np.full(pixels.WIDTH, 1 / len(text)))
    answers = [expected(clip, pretrained=folder) for clip in clips[:3]]
    loads, load = [], captioner.SmolVlm
    monkeypatch.setattr(captioner, "SmolVlm", lambda files: loads.append(files) or load(files))
    with serving(pretrained=folder) as url, ThreadPoolExecutor(3) as pool:
        assert len(loads) == 1
        assert list(pool.map(lambda clip: call(url, clip.read_bytes()), clips[:3])) == answers
        assert call(url, b"some text")[0] == call(url.replace(":caption", ":predict"), {})[0] == 400
    assert len(loads) == 1


def test_another_sites_page_cannot_use_the_server(base, clips):
    def statuses(**headers):
        routes = [(url, clips[0].read_bytes()), (url.replace(":caption", ":predict"), DESCRIBE)]
        return {urllib3.request("POST", to, body=body, headers=headers).status for to, body in routes}

    with serving(base, embedded=True, grpc_port=0) as url:
        assert statuses(Origin=url.split("/v1/")[0]) == statuses(Host="localhost:1") == {200}
        assert statuses(Origin="http://127.0.0.1:1") == statuses(Origin="null") == {403}
        rebound = "localhost.example.test:8501"
        assert statuses(Host=rebound, Origin=f"http://{rebound}") == statuses(Host=rebound) == {400}


def test_off_loopback_only_a_program_may_use_any_name():
    def request(**headers):
        return SimpleNamespace(headers=headers)

    http_server._refuse_other_sites(request(host="rack:8501"), loopback=False)
    http_server._refuse_other_sites(request(host="[::1]:8501"), loopback=True)
    with pytest.raises(HTTPException):
        http_server._refuse_other_sites(request(host="rack:8501", origin="http://rack:8501"), loopback=False)


def test_the_clients_pass_by_a_proxy(base, monkeypatch):
    with ports.listen("127.0.0.1", 0) as proxy, embedded_server(base) as at:
        for name in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for url in at:
            with connect(url) as model:
                assert model.description["feature_width"] == ORIGIN["width"]
        assert not select.select([proxy], [], [], 0)[0]
