"""Downloads, from a stand-in for the hub on 127.0.0.1."""

import hashlib
import http.server
import threading

import pytest
from huggingface_hub import constants

from dvc_tf.captioning.pretrained import local
from dvc_tf.captioning.speech import listener
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.media.encoders import ENCODERS

NAME, MAIN = "openai/whisper-base", "f" * 40


class Hub(http.server.BaseHTTPRequestHandler):
    """A file holds its own address. The server's `faults` are the statuses of the next answers."""

    def do_HEAD(self):
        revision, body = self.path.split("/")[-2], self.path.encode()
        status = self.server.faults.pop(0) if self.server.faults else 200
        self.send_response(status)
        self.send_header("X-Repo-Commit", MAIN if revision == "main" else revision)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.faults, address = [], f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        settings |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.delenv(download.MODELS_VARIABLE, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda _: None)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_every_default_model_is_pinned():
    names = {entry.source for entry in ENCODERS.values() if entry.source}
    assert names | {local.DEFAULT_MODEL, listener.MODEL} <= download.PINS.keys()


def test_the_pin_holds_unless_a_revision_is_given(hub):
    for name, given, commit in [
        (NAME, None, download.PINS[NAME]),
        (NAME, "a" * 40, "a" * 40),
        ("a/b", None, MAIN),
    ]:
        assert download.revision_of(download.find_model(name, [download.CONFIG], given)) == commit


@pytest.mark.parametrize("good", range(6))
def test_a_busy_answer_to_any_request_ends_no_download(hub, good):
    hub.faults = [200] * good + [429]
    folder = download.find_model(NAME, [download.CONFIG, download.WEIGHTS])
    assert (folder / download.WEIGHTS).read_text().endswith(download.WEIGHTS) and not hub.faults


def test_a_hub_that_stays_busy_is_named(hub):
    hub.faults = [429] * 99
    with pytest.raises(DvcError, match=f"download failed: .*429(.|\n)*--revision {download.PINS[NAME]}"):
        download.find_model(NAME, [download.CONFIG])


def test_the_part_that_a_killed_download_left_is_removed(hub, tmp_path):
    etag = hashlib.sha256(f"/{NAME}/resolve/{download.PINS[NAME]}/{download.WEIGHTS}".encode()).hexdigest()
    (blobs := tmp_path / "models--openai--whisper-base" / "blobs").mkdir(parents=True)
    (blobs / f"{etag}.01234567.incomplete").touch()
    download.find_model(NAME, [download.WEIGHTS])
    assert [file.name for file in blobs.iterdir()] == [etag]
