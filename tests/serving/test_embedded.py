"""The embedded server's own promises: limits, swaps under load and shutdown."""

import concurrent.futures
import contextlib
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import urllib3
from tensorflow_serving.apis import prediction_service_pb2_grpc

from dvc_tf.serving import protocol, tensor_protos
from dvc_tf.serving.admission import Ticket
from dvc_tf.serving.batching import Batcher
from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import embedded_server, running_server
from dvc_tf.serving.limits import MAX_BATCH, Limits
from dvc_tf.serving.protocol import ServingError
from dvc_tf.serving.servable import Servable
from dvc_tf.serving.versions import Versions
from tests.serving import tiny
from tests.serving.calls import call, states, wait_until

DESCRIBE = {"signature_name": "describe", "instances": [0]}
PREDICT = "/v1/models/dvc:predict"


@contextlib.contextmanager
def held_model(monkeypatch):
    """Makes requests wait inside the model until the block ends. Yields the list of those that got there."""
    entered, go, run = [], threading.Event(), Servable.run

    def slow(self, *args):
        entered.append(args)
        go.wait(60)
        return run(self, *args[:3])

    monkeypatch.setattr(Servable, "run", slow)
    try:
        yield entered
    finally:
        go.set()


def address(url):
    parts = urllib3.util.parse_url(url)
    return parts.host, parts.port


def refuses_connections(url):
    try:
        socket.create_connection(address(url)).close()
    except ConnectionError:
        return True
    return False


def test_running_server_yields_a_loopback_url_and_frees_it(model_base):
    clip = tiny.clip(5)
    with running_server(model_base, "other") as url, connect(f"{url}/v1/models/other") as client:
        assert url.startswith("http://127.0.0.1:")
        assert client.caption([clip])[0][0].sentence == tiny.sentence("one", clip.features)
        assert call(url) == (404, {"error": "Not Found; the model is at /v1/models/other"})
    assert refuses_connections(url)
    assert not [
        thread for thread in threading.enumerate() if thread.name in ("dvc-tf-rest", "dvc-tf-versions")
    ]


def test_routes_ignore_case_and_take_only_their_own_method(model_base):
    with running_server(model_base) as url:
        assert call(f"{url}/v1/Models/dvc/Versions/1:PREDICT", DESCRIBE)[0] == 200
        for method in ("HEAD", "PUT", "DELETE"):
            assert urllib3.request(method, f"{url}/v1/models/dvc").status == 400
        for version in ("9" * 19, "9" * 5000, "-1"):
            assert call(f"{url}/v1/models/dvc/versions/{version}")[0] == 400
        assert call(f"{url}/v1/models/dvc/versions/0")[0] == 404


def test_sizes_are_bounded(model_base):
    with embedded_server(model_base, limits=Limits(max_body_mb=0.01)) as at:
        big = json.dumps(DESCRIBE).encode() + b" " * 11_000
        assert call(at.url + PREDICT, big[:10_000])[0] == 200
        assert call(at.url + PREDICT, big)[0] == 413
        assert urllib3.request("POST", at.url + PREDICT, body=iter([big[:6000], big[6000:]])).status == 413
        assert call(at.url + PREDICT, {**DESCRIBE, "instances": [0] * (MAX_BATCH + 1)})[0] == 400
        for url in at:
            with connect(url) as client, pytest.raises(ServingError) as caught:
                client.caption([tiny.clip(1000)])
            assert caught.value.code == "RESOURCE_EXHAUSTED"

        request = tensor_protos.predict_request("dvc", "describe", {"request": np.zeros(1, np.int32)})
        request.inputs["request"].tensor_shape.dim[0].size = 10**6  # One value, to be repeated.
        with grpc.insecure_channel(at.grpc_url[7:], [("grpc.enable_http_proxy", 0)]) as channel:
            stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
            with pytest.raises(grpc.RpcError, match="larger than this server takes"):
                stub.Predict(request)


def test_wrong_shapes_are_named(model_base):
    good = {"features": [[[1, 2, 3, 4]]], "num_rows": [1], "duration": [2]}
    with running_server(model_base) as url:
        for change, words in [
            ({"features": [[[1, 2, 3]]]}, "must have shape (None, None, 4), not (1, 1, 3)"),
            ({"duration": [2, 2]}, "same first dimension"),
            ({"duration": 2}, "same first dimension"),
        ]:
            status, reply = call(url + PREDICT, {"inputs": {**good, **change}})
            assert status == 400 and words in reply["error"]


def test_a_full_queue_turns_requests_away_but_not_status(model_base, monkeypatch):
    with embedded_server(model_base, limits=Limits(max_queue=1)) as at, ThreadPoolExecutor() as pool:
        with held_model(monkeypatch) as entered:
            first = pool.submit(call, at.url + PREDICT, DESCRIBE)
            wait_until(lambda: entered)
            assert call(at.url + PREDICT, DESCRIBE)[0] == 503
            with (
                connect(at.grpc_url, retries=0) as client,
                pytest.raises(ServingError, match="queue is full"),
            ):
                client.predict(*protocol.to_request([tiny.clip(2)]))
            assert states(f"{at.url}/v1/models/dvc") == {1: "AVAILABLE"}
        assert first.result()[0] == 200
        assert call(at.url + PREDICT, DESCRIBE)[0] == 200


def test_late_requests_fail_and_queued_ones_are_never_run(model_base, monkeypatch):
    monkeypatch.setattr("dvc_tf.runtime.cores", lambda: 1)
    with embedded_server(model_base, limits=Limits(timeout=0.5)) as at:
        with held_model(monkeypatch) as entered:
            assert [call(at.url + PREDICT, DESCRIBE)[0] for _ in range(2)] == [504, 504]
            with connect(at.grpc_url) as client, pytest.raises(ServingError, match="time limit"):
                client.predict(*protocol.to_request([tiny.clip(2)]))
        monkeypatch.undo()
        wait_until(lambda: call(at.url + PREDICT, DESCRIBE)[0] == 200)
        assert len(entered) <= 1


@pytest.mark.parametrize("hang_up", [True, False])
def test_an_unfinished_upload_gives_up_its_place(model_base, monkeypatch, hang_up):
    monkeypatch.setattr("dvc_tf.serving.limits.IDLE_SECONDS", 600 if hang_up else 0.2)
    with embedded_server(model_base, limits=Limits(max_queue=1, timeout=600)) as at:
        with socket.create_connection(address(at.url), timeout=60) as connection:
            head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n"
            head += "Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"
            connection.sendall(head.encode())
            reply = connection.makefile("rb")
            assert b" 100 " in reply.readline()
            if hang_up:
                assert call(at.url + PREDICT, DESCRIBE)[0] == 503
            else:
                assert b" 504 " in reply.readline() + reply.readline()
            reply.close()
        wait_until(lambda: call(at.url + PREDICT, DESCRIBE)[0] == 200)


def is_closed_while_sending(connection, drip):
    with contextlib.suppress(ConnectionError):
        connection.settimeout(0.05)
        for _ in range(1200):
            with contextlib.suppress(TimeoutError):
                if not connection.recv(65536):
                    return True
            connection.sendall(drip)
        return False
    return True


def test_idle_and_half_sent_connections_are_closed(model_base, monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.limits.IDLE_SECONDS", 0.3)
    monkeypatch.setattr("dvc_tf.serving.grpc_server.IDLE_SECONDS", 0.3)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n"
    with embedded_server(model_base) as at:
        for url, start, drip in [
            (at.url, "", b""),
            (at.url, head + "Cookie: ", b"a"),
            (at.url, head + "Content-Length: 1000000\r\n\r\n", b" "),
            (at.url, head + "Content-Length: 999999999999\r\n\r\n", b" "),
            (at.grpc_url, "", b""),
        ]:
            with socket.create_connection(address(url)) as connection:
                connection.sendall(start.encode())
                assert is_closed_while_sending(connection, drip), start
        with ThreadPoolExecutor() as pool:  # A slow answer is no idleness.
            with held_model(monkeypatch) as entered:
                answer = pool.submit(call, at.url + PREDICT, DESCRIBE)
                wait_until(lambda: entered)
                time.sleep(0.7)
            assert answer.result()[0] == 200


def test_short_videos_are_not_padded_to_a_long_one(model_base, monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.captioning.MAX_PADDED_BYTES", 20_000)
    clips = [
        tiny.clip(1000 if number == 5 else 1 + number * 7 % 11, seed=number) for number in range(MAX_BATCH)
    ]
    padded, run = [], Servable.run

    def measured(self, signature, inputs, *rest):
        padded.append(len(inputs["features_bytes"]) * max(map(len, inputs["features_bytes"])))
        return run(self, signature, inputs, *rest)

    with embedded_server(model_base) as at:
        monkeypatch.setattr(Servable, "run", measured)
        for url in at:
            with connect(url) as client:
                outputs = client.predict(*protocol.to_request(clips))
            said = [protocol.to_events(outputs, row)[0].sentence for row in range(MAX_BATCH)]
            assert said == [tiny.sentence("one", clip.features) for clip in clips]
    assert max(padded) <= 20_000


def test_waiting_requests_run_together_and_get_their_own_answers(model_base):
    def submit(*clips, only=()):
        return batcher.submit(Ticket(lease, time.monotonic() + 60, worker), *protocol.to_request(clips), only)

    short, bad = [tiny.clip(rows) for rows in (5, 3, 4)], tiny.Clip(np.full((4, 4), np.nan), 8.0)
    batcher, go, sizes = Batcher(), threading.Event(), []
    with Versions(model_base).lease(None) as lease, ThreadPoolExecutor(1) as worker:
        run = lease.servable.run
        lease.servable.run = lambda *args: sizes.append(len(args[1]["duration"])) or run(*args)
        worker.submit(go.wait, 60)
        pair, long, dropped = submit(*short[:2]), submit(tiny.clip(500)), submit(short[0])
        given = [submit(tiny.clip(4, segments=[[0, 1]] * count)) for count in (1, 2)]
        flagged, filtered, last = submit(bad), submit(short[0], only=["status"]), submit(short[2])
        crowd = [submit(tiny.clip(4, seed=seed)) for seed in range(6)]
        assert dropped.cancel()
        go.set()

    def said(future):
        return [row[0].decode() for row in future.result()["sentences"]]

    assert said(pair) + said(last) == [tiny.sentence("one", clip.features) for clip in short]
    assert [said(x) for x in crowd] == [
        [tiny.sentence("one", tiny.clip(4, seed=i).features)] for i in range(6)
    ]
    assert said(long) == [tiny.sentence("one", tiny.clip(500).features)]
    assert [future.result()["num_events"].tolist() for future in given] == [[1], [2]]
    assert flagged.result()["status"].tolist() == [1] and list(filtered.result()) == ["status"]
    assert sizes == [8, 1, 1, 1, 1, 2]


def test_clients_that_keep_asking_come_to_share_one_batch(model_base, monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.batching.PATIENCE", 1e9)
    monkeypatch.setattr("dvc_tf.serving.batching.LONGEST_WAIT", 60)

    def submit():
        ticket = Ticket(lease, time.monotonic() + 600, worker)
        return batcher.submit(ticket, *protocol.to_request([tiny.clip(4)]), ())

    def run_while_two_arrive(*args):
        sizes.append(len(args[1]["duration"]))
        others.extend(submit() for _ in range(2 - len(others)))
        return run(*args)

    batcher, sizes, others = Batcher(), [], []
    with Versions(model_base).lease(None) as lease, ThreadPoolExecutor(1) as worker:
        run, lease.servable.run = lease.servable.run, run_while_two_arrive
        submit().result()
        assert not concurrent.futures.wait(others, 0.2).done
        submit().result()
        worker.submit(int).result()  # The turns of the calls that were joined have passed.
        again = [submit(), submit()]
        assert not concurrent.futures.wait(again, 0.2).done
        submit().result()
    assert sizes == [1, 3, 3]


@pytest.mark.parametrize("transport", ["url", "grpc_url"])
def test_shutdown_answers_the_requests_in_hand(model_base, monkeypatch, transport):
    stack = contextlib.ExitStack()
    at = stack.enter_context(embedded_server(model_base))
    with ThreadPoolExecutor() as pool, connect(getattr(at, transport), retries=0) as client:
        with held_model(monkeypatch) as entered:
            answer = pool.submit(client.predict, *protocol.to_request([tiny.clip(2)]))
            wait_until(lambda: entered)
            stopped = pool.submit(stack.close)
            wait_until(lambda: refuses_connections(at.url))
            assert not stopped.done()
        assert answer.result()["num_events"].tolist() == [2]
        stopped.result()


def test_sixteen_clients_get_their_own_answers_across_a_swap(model_base, tmp_path):
    second = tiny.export(tmp_path / "second", "two")
    answers = []

    def work(number):
        with connect(at[number % 2]) as client:
            for turn in range(10_000):
                clip = tiny.clip(1 + number, seed=turn)
                sentence = client.caption([clip])[0][0].sentence
                assert sentence in (tiny.sentence("one", clip.features), tiny.sentence("two", clip.features))
                assert call(at.url + PREDICT, b"{")[0] == 400
                answers.append(sentence[:3])
                if sentence.startswith("two"):
                    return True
        return False

    with embedded_server(model_base, poll_seconds=0.05) as at, ThreadPoolExecutor(16) as pool:
        done = pool.map(work, range(16))
        wait_until(lambda: len(answers) >= 32)
        tiny.publish(second, model_base, 2)
        assert all(done) and "one" in answers
