import base64
import http.server
import io
import json
import socket
import threading

import numpy as np
import pytest
from PIL import Image

from dvc_tf.cli.main import main
from dvc_tf.pretrained import endpoint
from tests.video import films

KEY = "sk-test-0123456789"


def completion(text):
    return 200, {"choices": [{"index": 0, "finish_reason": "stop", "message": {"content": text}}]}


def fault(status, message):
    return status, {"error": {"message": message}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers["Authorization"], body))
        status, answer = self.server.answer(body)
        data = json.dumps(answer).encode()
        self.send_response(status)
        for header in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            "retry-after-ms": 1,
        }.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tiny_encoder):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.calls, running.answer = [], lambda body: completion("A dog runs.")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def run(server, tmp_path, capsys):
    """Caption four given events of two videos. Gives the status, and all that was printed and written."""
    for name in "ab":
        films.film(tmp_path / f"in/{name}.mp4", count=80)
    rows = [f"{name},{start},{start + 2}" for name in "ab" for start in (0, 2, 4, 6)]
    (tmp_path / "events.csv").write_text("\n".join(["video,start,end", *rows]))

    def command(*flags, url=f"http://127.0.0.1:{server.server_port}/v1"):
        out = tmp_path / "out.json"
        files = [str(tmp_path / "in"), "--events", str(tmp_path / "events.csv"), "--out", str(out)]
        status = main(["caption", *files, "--endpoint", url, "--endpoint-model", "seer", *flags])
        said = "".join(capsys.readouterr()) + (out.read_text(encoding="utf-8") if out.exists() else "")
        assert KEY not in said and "Traceback" not in said
        return status, said

    return command


def test_frames_go_in_order_several_requests_at_once_and_as_announced(server, run):
    together = threading.Barrier(endpoint.AT_ONCE, timeout=60)
    server.answer = lambda body: (together.wait(), completion("<think>Hm.</think>**犬が走る。**"))[1]
    status, said = run("--context", "a kennel", "--prompt", "What moves?", "--language", "Japanese")
    assert status == 0 and said.count('"sentence": "犬が走る。"') == 8
    sent = 0
    for path, key, body in server.calls:
        assert (path, key, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "seer")
        *parts, question = body["messages"][0]["content"]
        assert all(words in question["text"] for words in ("a kennel", "What moves?", "Japanese"))
        pictures = [base64.b64decode(p["image_url"]["url"].split(",")[1]) for p in parts if "image_url" in p]
        numbers = [films.number_of(np.asarray(Image.open(io.BytesIO(data)))) for data in pictures]
        assert len(numbers) > 1 and numbers == sorted(set(numbers))
        sent += len(numbers)
    assert f"at most 8 requests, with {sent} frames" in said and len(server.calls) == 8


def test_passing_faults_are_retried(server, run):
    faults = [fault(429, "slow down"), fault(503, "loading"), fault(500, "oops")]
    server.answer = lambda body: faults.pop() if faults else completion("Let me look.</think> a dog runs")
    status, said = run()
    assert status == 0 and said.count('"A dog runs."') == 8 and len(server.calls) == 11


def test_a_model_that_takes_only_its_own_settings(server, run):
    refusal = fault(400, "Unsupported parameter: 'max_tokens'")
    server.answer = lambda body: refusal if "max_tokens" in body else completion("A dog runs.")
    assert run()[0] == 0


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (fault(401, f"Incorrect API key provided: {KEY}"), "refused the key in OPENAI_API_KEY"),
        (fault(400, f"{KEY}: image input is not supported"), "seer takes no pictures"),
        (fault(404, "model llama-vision not found"), "no model seer"),
        (fault(429, "too many images a minute"), "over its limit"),
        ((200, {"hello": "world"}), "not a chat completion"),
    ],
)
def test_a_lasting_fault_is_named_and_stops_the_run(server, run, answer, cause):
    server.answer = lambda body: answer
    status, said = run()
    assert (
        status == 1
        and cause in said
        and len(server.calls) <= endpoint.AT_ONCE * (5 if answer[0] == 429 else 1)
    )


def test_an_empty_answer_fails_only_its_video(server, run):
    answers = [completion(None)]
    server.answer = lambda body: answers.pop() if answers else completion(f"A dog eats {KEY}.")
    status, said = run()
    assert status == 1 and "a.mp4" in said and "no words" in said and said.count("A dog eats") == 4


def test_addresses_that_lead_nowhere(run, monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "no answer" in run(url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")[1]
    assert "must be an API's address" in run(url="127.0.0.1")[1]
    assert "put the key in" in run(url=f"http://user:{KEY}@127.0.0.1/v1")[1]
