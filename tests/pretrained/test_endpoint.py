import base64
import http.server
import io
import json
import os
import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from dvc_tf.captioning.pretrained import connection, endpoint
from dvc_tf.captioning.pretrained.describer import Declined, Request, Wishes
from dvc_tf.captioning.pretrained.endpoint import EndpointDescriber
from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError, Unavailable
from tests.media import films

KEY, OPENAI_KEY = "sk-test-0123456789", "sk-openai-0123456789"
GREYS = (40, 100, 160, 220)
EVENT = Request([np.full((90, 160, 3), grey, np.uint8) for grey in GREYS], [0.5, 1.5, 2.5, 3.5], 4.0)
DOG = ["A dog runs."]


def completion(text, reason="stop", **fields):
    return 200, {"choices": [{"index": 0, "finish_reason": reason, "message": {"content": text}}], **fields}


def fault(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def gemini(status, message, *details):
    return status, [{"error": {"code": status, "message": message, "details": details}}]


def pictures(body):
    urls = [part["image_url"]["url"] for part in body["messages"][0]["content"] if "image_url" in part]
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))) for url in urls]


def is_check(body):
    return "Name the colours." in json.dumps(body)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        status, answer, *headers = self.server.answer(body)
        data = json.dumps(answer).encode()
        self.send_response(status)
        for header in [("Content-Type", "application/json"), ("Content-Length", len(data)), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Time passes only in the pauses, which are listed."""
    taken = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What names resolve to. No other is looked up, and the environment has no proxy."""
    known = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1"}

    def resolve(host, port, *_, **__):
        if host not in known:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (known[host], port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("DVC_TF_REQUESTS_PER_MINUTE", raising=False)
    monkeypatch.setenv("DVC_TF_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
    return known


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.calls, running.answer = [], lambda body: completion("A dog runs.")
        running.url = f"http://127.0.0.1:{running.server_port}/v1"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def seer(server):
    return EndpointDescriber(server.url, "seer", Wishes())


def in_turn(*replies):
    """These, and good ones after them."""
    left = list(replies)
    return lambda body: left.pop(0) if left else completion("A dog runs.")


def test_the_command_sends_frames_in_order_and_several_requests_at_once(
    server, tiny_encoder, tmp_path, capsys
):
    together, events = threading.Barrier(endpoint.AT_ONCE, timeout=60), []

    def answer(body):
        if not is_check(body) and pictures(body):
            events.append(body)
            together.wait()
        return completion("<think>Hm.</think>**犬が走る。**")

    server.answer = answer
    video, spans, out = films.film(tmp_path / "a.mp4", count=80), tmp_path / "a.csv", tmp_path / "out.json"
    spans.write_text("video,start,end\na,0,2\na,2,4\na,4,6\na,6,8")
    files = [str(video), "--events", str(spans), "--out", str(out)]
    wishes = ["--context", "a kennel", "--prompt", "What moves?", "--language", "Japanese", "--summary"]
    assert main(["caption", *files, "--endpoint", server.url, "--endpoint-model", "seer", *wishes]) == 0
    written = out.read_text(encoding="utf-8")
    assert written.count('"sentence": "犬が走る。"') == len(events) == 4
    [statement] = json.loads(written)["dvc_tf"]["summaries"]["a"]
    assert statement == {"text": "犬が走る。", "timestamps": [[0, 2], [2, 4], [4, 6], [6, 8]]}
    assert KEY not in written + "".join(capsys.readouterr())
    for body in events:
        assert all(words in json.dumps(body) for words in ("a kennel", "What moves?", "Japanese"))
        numbers = [films.number_of(picture) for picture in pictures(body)]
        assert len(numbers) > 1 and numbers == sorted(set(numbers))


@pytest.mark.parametrize("own_key", [KEY, ""])
def test_nothing_of_an_openai_account_goes_to_another_server(server, monkeypatch, own_key):
    monkeypatch.setenv("DVC_TF_API_KEY", own_key)
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, OPENAI_KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {OPENAI_KEY}")
    assert EndpointDescriber(server.url, "seer", Wishes()).describe(EVENT) == DOG
    [call] = server.calls
    assert (call.path, call.body["model"]) == ("/v1/chat/completions", "seer")
    assert OPENAI_KEY not in str(call.headers)
    assert call.headers["Authorization"] == (f"Bearer {KEY}" if own_key else None)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", OPENAI_KEY),
        ("https://EU.api.openai.com:443/v1", OPENAI_KEY),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com:8443/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://other.example/api.openai.com", ""),
    ],
)
def test_openais_key_is_for_its_own_host_over_https(monkeypatch, url, key):
    """A route is only worked out here; nothing connects."""
    monkeypatch.delenv("DVC_TF_API_KEY")
    assert connection.route(url).key == key


def test_a_key_goes_in_plain_http_only_within_a_private_network(names):
    names |= {"rack.example": "192.168.1.9", "far.example": "1.2.3.4", "mapped": "::ffff:127.0.0.1"}
    assert connection.route("http://rack.example/v1")[1:] == (KEY, True)
    assert connection.route("https://far.example/v1")[1:] == (KEY, False)
    assert connection.route("https://mapped/v1")[1:] == (KEY, True)
    for host in ("far.example", "unknown.example"):
        with pytest.raises(DvcError, match="plain HTTP would show DVC_TF_API_KEY"):
            connection.route(f"http://{host}/v1")


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_only_other_machines_are_reached_through_a_proxy(server, monkeypatch, variable):
    """The server is the proxy too. A request to a proxy has the whole address as its path."""
    monkeypatch.delenv("DVC_TF_API_KEY")
    monkeypatch.setenv(variable, server.url.removesuffix("/v1"))
    for url in (server.url, server.url.replace("127.0.0.1", "localhost"), "http://far.invalid/v1"):
        EndpointDescriber(url, "seer", Wishes()).describe(EVENT)
    paths = [call.path.removesuffix("/chat/completions") for call in server.calls]
    assert paths == ["/v1", "/v1", "http://far.invalid/v1"]


def test_a_redirect_is_not_followed(server, seer):
    server.answer = in_turn((307, {}, ("Location", f"{server.url}/elsewhere")))
    with pytest.raises(Unavailable, match=r"redirects to .*/elsewhere"):
        seer.describe(EVENT)
    assert len(server.calls) == 1


def test_passing_faults_are_retried_when_the_server_says(server, seer, pauses):
    server.answer = in_turn(
        fault(503, "loading"),
        (200, fault(502, "upstream", code=502)[1]),
        gemini(429, "Quota exceeded.", {"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}),
        (*fault(429, "slow down"), ("Retry-After", "90")),
        fault(429, "Please try again in 6.5s."),
        fault(429, "slow down"),
    )
    assert seer.describe(EVENT) == DOG and pauses == [0, 1, 2, 37, 90, 6.5, 32]


def test_a_rate_can_be_set(server, monkeypatch, pauses):
    monkeypatch.setenv("DVC_TF_REQUESTS_PER_MINUTE", "5")
    seer = EndpointDescriber(server.url, "seer", Wishes())
    assert [seer.describe(EVENT) for _ in range(3)] == [DOG] * 3 and pauses == [0, 12, 12]
    for wrong in ("fast", "-1", "nan"):
        monkeypatch.setenv("DVC_TF_REQUESTS_PER_MINUTE", wrong)
        with pytest.raises(DvcError, match="must be a number"):
            EndpointDescriber(server.url, "seer", Wishes())


def test_only_the_settings_that_a_model_refuses_are_dropped(server, seer):
    server.answer = in_turn(fault(400, "Unsupported value: 'temperature'"))
    assert seer.describe(EVENT) == seer.describe(EVENT) == DOG
    assert [set(call.body) - {"model", "messages"} for call in server.calls[1:]] == [{"max_tokens"}] * 2


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        (fault(401, f"Incorrect API key provided: {KEY}"), "refused the key in DVC_TF_API_KEY", 1),
        (gemini(400, "API key not valid."), "refused the key", 1),
        (fault(400, f"{KEY}: image input is not supported"), "seer takes no pictures", 1),
        (fault(404, "model llama-vision not found"), "no model seer", 1),
        (fault(400, "Invalid model: seer"), "Invalid model", 1),
        (fault(429, "too many images a minute"), "over its limit", 9),
        (fault(429, "Check your plan.", code="insufficient_quota"), "quota", 1),
        (fault(503, "down"), "status 503: down", 5),
        ((200, {"hello": "world"}), "not a chat completion", 1),
        ((200, "<html>"), "not a chat completion", 1),
    ],
)
def test_a_lasting_fault_is_named_by_the_check_and_by_any_event(server, seer, answer, cause, requests):
    server.answer = lambda body: answer
    with pytest.raises(Unavailable, match=cause) as raised:
        seer.check()
    assert len(server.calls) == requests and KEY not in str(raised.value)
    with pytest.raises(Unavailable, match=cause):
        seer.describe(EVENT)


def test_the_check_is_one_small_request_and_finds_a_model_that_ignores_pictures(server, seer):
    seer.check()
    [call] = server.calls
    assert pictures(call.body) and int(call.headers["Content-Length"]) < 4000
    server.answer = in_turn(completion("", "length"), completion("I can't see images."))
    seer.check()
    with pytest.raises(Unavailable, match="takes no pictures"):
        seer.check()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (fault(400, "Your input image is not allowed.", code="content_policy_violation"), "content filter"),
        (fault(403, "Your input was flagged."), "content filter"),
        (fault(400, "This image will not do.", code="1301"), "will not do"),
        (fault(500, "The runner crashed."), "crashed"),
        ((200, {"choices": [{"finish_reason": "content_filter: OTHER", "message": None}]}), "withheld"),
        ((200, {"choices": [{"message": None}]}), "no words"),
        ((200, {"choices": []}), "no words"),
        (completion(f"I'm sorry, {KEY}, I can't help."), r"refused: I'm sorry, \[key\]"),
        (completion("The first frame has a dog, or maybe", "length"), "used up its tokens"),
    ],
)
def test_a_fault_of_one_event_leaves_the_others(server, seer, answer, cause):
    server.answer = lambda body: completion("Red, blue.") if is_check(body) else answer
    with pytest.raises(Declined, match=cause):
        seer.describe(EVENT)
    server.answer = in_turn(completion(f"A dog eats {KEY}."))
    assert seer.describe(EVENT) == ["A dog eats [key]."]


@pytest.mark.parametrize(("context", "requests"), [(100_000, 3), (8192, 4)])
def test_a_model_that_thinks_gets_the_room(server, seer, context, requests):
    def answer(body):
        tokens = body.get("max_tokens", context)
        if tokens > context:
            return fault(400, f"This model's maximum context length is {context} tokens.")
        return completion("Frame one.</think>A dog runs.") if tokens > 5000 else completion("Frame", "length")

    server.answer = answer
    assert seer.describe(EVENT) == seer.describe(EVENT) == DOG and len(server.calls) == requests


def test_a_loop_is_cut_back_without_asking_for_more(server, seer):
    server.answer = in_turn(completion("A dog runs. " * 300 + "A", "length"))
    assert seer.describe(EVENT) == DOG and len(server.calls) == 1


@pytest.mark.parametrize(
    "to_several",
    [
        completion("The last frame alone.", system_fingerprint="fp_ollama"),
        fault(400, "At most 1 image(s) may be provided in one request."),
        fault(400, "The request exceeds the available context size."),
    ],
)
def test_every_frame_reaches_a_server_that_cannot_hold_several(server, seer, to_several):
    server.answer = lambda body: to_several if len(pictures(body)) > 1 else completion("A dog runs.")
    assert seer.describe(EVENT) == seer.describe(EVENT) == DOG and len(server.calls) == 3
    body = server.calls[-1].body
    [sheet] = pictures(body)
    assert [sheet[y, x, 0] for y in (45, 135) for x in (80, 240)] == pytest.approx(GREYS, abs=3)
    assert "(panel 4)" in body["messages"][0]["content"][0]["text"]


def test_addresses_that_lead_nowhere():
    with socket.socket() as closed, pytest.raises(Unavailable, match="no answer after 5 tries"):
        closed.bind(("127.0.0.1", 0))
        EndpointDescriber(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "seer", Wishes()).check()
    for url, cause in (("127.0.0.1", "an API's address"), (f"http://u:{KEY}@127.0.0.1/v1", "put the key in")):
        with pytest.raises(DvcError, match=cause):
            EndpointDescriber(url, "seer", Wishes())
