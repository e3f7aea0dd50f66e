"""What any server must do with any export. Runs on the embedded server and a tiny model by default.

To test a running server instead, set:

    DVC_TF_SERVER_URL         http://127.0.0.1:8501
    DVC_TF_SERVER_GRPC        grpc://127.0.0.1:8500; without it the gRPC tests are skipped
    DVC_TF_SERVER_NAME        the model's name, if not dvc
    DVC_TF_SERVER_MODEL_BASE  the folder that it serves; one test adds a version there and removes it
"""

import base64
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import embedded_server
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip
from tests.serving import tiny
from tests.serving.calls import call, states, wait_until

OUTPUTS = {"segments", "sentences", "scores", "num_events", "status"}
SIGNATURES = {"serving_default", "given_segments", "binary", "binary_given_segments", "describe"}


def endpoint(url, grpc_url, name, base):
    model = f"{url}/v1/models/{name}"
    status, reply = call(f"{model}:predict", {"signature_name": "describe", "instances": [0]})
    assert status == 200, reply
    about = json.loads(reply["predictions"][0])
    return SimpleNamespace(url=url, grpc_url=grpc_url, name=name, base=base, model=model, about=about)


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    if url := os.environ.get("DVC_TF_SERVER_URL"):
        get = os.environ.get
        yield endpoint(
            url, get("DVC_TF_SERVER_GRPC"), get("DVC_TF_SERVER_NAME", "dvc"), get("DVC_TF_SERVER_MODEL_BASE")
        )
        return
    base = tmp_path_factory.mktemp("contract")
    tiny.publish(request.getfixturevalue("tiny_exports")["one"], base, 1)
    with embedded_server(base, poll_seconds=0.05) as at:
        yield endpoint(at.url, at.grpc_url, "dvc", base)


@pytest.fixture
def channel(server):
    if not server.grpc_url:
        pytest.skip("set DVC_TF_SERVER_GRPC")
    with grpc.insecure_channel(
        server.grpc_url.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)]
    ) as opened:
        yield opened


@pytest.fixture
def base(server):
    if not server.base:
        pytest.skip("set DVC_TF_SERVER_MODEL_BASE")
    return Path(server.base)


def clip(server, rows=12, seed=0, given=False):
    features = np.random.default_rng(seed).integers(0, 4, (rows, server.about["feature_width"]))
    duration = 2.0 * rows
    segments = np.array([[duration / 2, duration], [0, duration / 4]], np.float32) if given else None
    return Clip(features.astype(np.float32), duration, segments)


def row(server, rows=12, seed=0, **changes):
    made = clip(server, rows, seed)
    return {"features": made.features.tolist(), "num_rows": rows, "duration": made.duration, **changes}


def b64(features):
    return {"b64": base64.b64encode(np.asarray(features, "<f4").tobytes()).decode()}


def predict(server, *rows, signature="serving_default", route=""):
    status, reply = call(f"{server.model}{route}:predict", {"signature_name": signature, "instances": rows})
    assert status == 200, reply
    assert list(reply) == ["predictions"] and len(reply["predictions"]) == len(rows)
    return reply["predictions"]


def serving_version(server):
    return max(version for version, state in states(server.model).items() if state == "AVAILABLE")


def assert_same(found, expected):
    count = expected["num_events"]
    assert (found["status"], found["num_events"]) == (0, count) and count > 0
    assert list(found["sentences"][:count]) == expected["sentences"][:count]
    for key in ("segments", "scores"):
        np.testing.assert_allclose(found[key][:count], expected[key][:count], rtol=1e-4, atol=1e-4)


def as_row(events):
    return {
        "status": 0,
        "num_events": len(events),
        "sentences": [event.sentence for event in events],
        "segments": [[event.start, event.end] for event in events],
        "scores": [event.score for event in events],
    }


def test_status(server):
    version = serving_version(server)
    entry = {
        "version": str(version),
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    assert call(f"{server.model}/versions/{version}") == (200, {"model_version_status": [entry]})


def test_metadata_shows_signatures_that_can_be_batched(server):
    status, reply = call(f"{server.model}/metadata")
    assert status == 200
    assert reply["model_spec"] == {
        "name": server.name,
        "signature_name": "",
        "version": str(serving_version(server)),
    }
    signatures = reply["metadata"]["signature_def"]["signature_def"]
    for name in SIGNATURES:
        for tensor in [*signatures[name]["inputs"].values(), *signatures[name]["outputs"].values()]:
            assert tensor["tensor_shape"]["dim"][0]["size"] == "-1"
    default = signatures["serving_default"]
    assert set(default["outputs"]) == OUTPUTS
    types = {key: tensor["dtype"] for key, tensor in default["inputs"].items()}
    assert types == {"features": "DT_FLOAT", "num_rows": "DT_INT32", "duration": "DT_FLOAT"}
    sizes = [int(dim["size"]) for dim in default["inputs"]["features"]["tensor_shape"]["dim"]]
    assert sizes == [-1, -1, server.about["feature_width"]]


def test_rows_give_timed_sentences_of_a_fixed_size(server):
    status, reply = call(f"{server.model}:predict", {"instances": [row(server), row(server, seed=1)]})
    assert status == 200
    for answer in reply["predictions"]:
        assert set(answer) == OUTPUTS and answer["status"] == 0 and answer["num_events"] > 0
        assert {len(answer[key]) for key in ("segments", "sentences", "scores")} == {
            server.about["max_events"]
        }
        for index in range(answer["num_events"]):
            start, end = answer["segments"][index]
            assert 0 <= start < end <= 24 and isinstance(answer["sentences"][index], str)
    assert reply["predictions"][0] != reply["predictions"][1]


def test_columns_equal_rows_and_an_extra_column_is_ignored(server):
    rows = [row(server), row(server, seed=1)]
    columns = {key: [one[key] for one in rows] for key in rows[0]}
    status, reply = call(f"{server.model}:predict", {"inputs": {**columns, "extra": 1}})
    assert status == 200 and list(reply) == ["outputs"]
    for index, expected in enumerate(predict(server, *rows)):
        assert_same({key: column[index] for key, column in reply["outputs"].items()}, expected)


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ({"instances": [0, 0]}, "predictions"),
        ({"instances": [{"request": 0}, {"request": 0}]}, "predictions"),
        ({"inputs": [0, 0]}, "outputs"),
        ({"inputs": {"request": [0, 0]}}, "outputs"),
    ],
)
def test_a_lone_input_needs_no_name_and_a_lone_output_has_none(server, body, key):
    status, reply = call(f"{server.model}:predict", {"signature_name": "describe", **body})
    assert status == 200 and [json.loads(text) for text in reply[key]] == [server.about] * 2


def test_b64_rows_of_different_lengths_equal_json_floats(server):
    rows = [row(server, 12), row(server, 5, seed=1)]
    packed = [{"features_bytes": b64(one["features"]), "duration": one["duration"]} for one in rows]
    for found, one in zip(predict(server, *packed, signature="binary"), rows, strict=True):
        assert_same(found, predict(server, one)[0])


def test_given_segments_keep_their_order(server):
    spans = {"segments": [[12, 24], [0, 6]], "num_segments": 2}
    (answer,) = predict(server, row(server, **spans), signature="given_segments")
    assert answer["num_events"] == 2 and answer["segments"][:2] == spans["segments"]
    packed = {"features_bytes": b64(row(server)["features"]), "duration": 24, **spans}
    assert_same(predict(server, packed, signature="binary_given_segments")[0], answer)


def test_padding_changes_nothing(server):
    padded = row(server)
    padded["features"] += [[3.0] * server.about["feature_width"]] * 4
    assert_same(predict(server, padded)[0], predict(server, row(server))[0])


def test_bad_rows_are_flagged_and_spare_their_neighbours(server):
    nan = row(server)
    nan["features"][3][0] = float("nan")
    bad = [nan, row(server, num_rows=0), row(server, num_rows=13), row(server, duration=-1)]
    *flagged, good = predict(server, *bad, row(server, seed=1))
    assert [(one["status"], one["num_events"]) for one in flagged] == [(1, 0), (2, 0), (2, 0), (3, 0)]
    json.dumps(flagged, allow_nan=False)
    assert_same(good, predict(server, row(server, seed=1))[0])
    cut = {"features_bytes": b64(np.ones(server.about["feature_width"] + 1)), "duration": 3}
    assert predict(server, cut, signature="binary")[0]["status"] == 5
    none = row(server, segments=[[0, 1]], num_segments=0)
    assert predict(server, none, signature="given_segments")[0]["status"] == 4


def test_requests_at_once_get_their_own_answers(server):
    rows = [row(server, 6 + seed, seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda one: predict(server, one)[0], rows))
    for found, one in zip(together, rows, strict=True):
        assert_same(found, predict(server, one)[0])


MALFORMED = {
    "empty": lambda good: b"",
    "not JSON": lambda good: b'{"instances": [',
    "not an object": lambda good: [good],
    "neither key": lambda good: {"rows": [good]},
    "both keys": lambda good: {"instances": [good], "inputs": {}},
    "no rows": lambda good: {"instances": []},
    "rows not a list": lambda good: {"instances": good},
    "rows without names": lambda good: {"instances": [1.0]},
    "columns without names": lambda good: {"inputs": [1.0]},
    "unknown signature": lambda good: {"signature_name": "none", "instances": [good]},
    "signature not a string": lambda good: {"signature_name": 1, "instances": [good]},
    "missing key": lambda good: {"instances": [{"features": good["features"]}]},
    "extra key": lambda good: {"instances": [{**good, "extra": 1}]},
    "missing column": lambda good: {"inputs": {"features": [good["features"]]}},
    "ragged": lambda good: {"instances": [{**good, "features": [*good["features"], [1.0]]}]},
    "rows of two shapes": lambda good: {"instances": [good, {**good, "features": good["features"][1:]}]},
    "float for an integer": lambda good: {"instances": [{**good, "num_rows": 12.0}]},
    "integer too large": lambda good: {"instances": [{**good, "num_rows": 2**31}]},
    "string for a number": lambda good: {"instances": [{**good, "duration": "24"}]},
    "boolean for a number": lambda good: {"instances": [{**good, "duration": True}]},
    "null": lambda good: {"instances": [{**good, "duration": None}]},
    "b64 for a number": lambda good: {"instances": [{**good, "features": b64([1])}]},
    "broken b64": lambda good: {
        "signature_name": "binary",
        "instances": [{"features_bytes": {"b64": "?!"}, "duration": 1}],
    },
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_body_is_a_400(server, fault):
    status, reply = call(f"{server.model}:predict", MALFORMED[fault](row(server)))
    assert status == 400 and list(reply) == ["error"] and reply["error"]


@pytest.mark.parametrize(
    ("method", "path", "expected"),
    [
        ("GET", "/no-such-model", 404),
        ("GET", "/no-such-model/metadata", 404),
        ("POST", "/no-such-model:predict", 404),
        ("GET", "/{}/versions/987654321", 404),
        ("GET", "/{}/versions/987654321/metadata", 404),
        ("POST", "/{}/versions/987654321:predict", 404),
        ("POST", "/{}/labels/unknown:predict", 400),
        ("GET", "", 400),
        ("GET", "/{}:predict", 400),
        ("POST", "/{}", 400),
        ("POST", "/{}:caption", 400),
        ("POST", "/{}:classify", 400),
        ("GET", "/{}/versions/latest", 400),
    ],
)
def test_a_wrong_route_is_an_error(server, method, path, expected):
    body = {"instances": [row(server)]} if method == "POST" else None
    status, reply = call(f"{server.url}/v1/models{path.format(server.name)}", body)
    assert status == expected and list(reply) == ["error"]


def grpc_request(server, **spec):
    request = predict_pb2.PredictRequest(model_spec={"name": server.name, **spec})
    for key, value in row(server).items():
        request.inputs[key].CopyFrom(tf.make_tensor_proto([value]))
    return request


def test_grpc_predict_equals_rest(server, channel):
    stub, request = prediction_service_pb2_grpc.PredictionServiceStub(channel), grpc_request(server)
    response = stub.Predict(request, timeout=120)
    spec = response.model_spec
    assert (spec.name, spec.signature_name) == (server.name, "serving_default")
    assert spec.version.value == serving_version(server)
    found = {key: tf.make_ndarray(tensor)[0] for key, tensor in response.outputs.items()}
    found["sentences"] = [sentence.decode() for sentence in found["sentences"]]
    assert_same(found, predict(server, row(server))[0])
    request.output_filter.append("status")
    assert list(stub.Predict(request, timeout=120).outputs) == ["status"]


def test_grpc_errors(server, channel):
    def code(request):
        with pytest.raises(grpc.RpcError) as caught:
            prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=120)
        return caught.value.code().name

    assert code(grpc_request(server, name="no-such-model")) == "NOT_FOUND"
    assert code(grpc_request(server, version={"value": 987654321})) == "NOT_FOUND"
    assert code(grpc_request(server, signature_name="none")) == "FAILED_PRECONDITION"
    missing, wrong_type, wrong_output = (grpc_request(server) for _ in range(3))
    del missing.inputs["duration"]
    wrong_type.inputs["num_rows"].CopyFrom(tf.make_tensor_proto([12.0]))
    wrong_output.output_filter.append("none")
    assert [code(missing), code(wrong_type), code(wrong_output)] == ["INVALID_ARGUMENT"] * 3


def test_grpc_status_and_metadata(server, channel):
    spec = {"name": server.name, "version": {"value": serving_version(server)}}
    request = get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
    (status,) = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(request).model_version_status
    assert status.state == status.AVAILABLE
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=spec, metadata_field=["signature_def"]
    )
    response = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata(request)
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert response.metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def) >= SIGNATURES


@pytest.mark.parametrize("address", ["url", "grpc_url"])
def test_the_clients_give_what_the_export_gives_in_this_process(server, base, address):
    if not getattr(server, address):
        pytest.skip("set DVC_TF_SERVER_GRPC")
    local = ExportedModel(base)
    clips = [clip(server, 9), clip(server, 7, 1, given=True), clip(server, 4, 2)]
    with connect(getattr(server, address), server.name) as client:
        assert client.description == local.description
        for found, expected in zip(client.caption(clips), local.caption(clips), strict=True):
            assert_same(as_row(found), as_row(expected))
            assert [e.sentence for e in found[0].evidence] == [e.sentence for e in expected[0].evidence]


def test_a_version_that_is_renamed_in_takes_over_until_it_is_removed(server, base):
    old = serving_version(server)
    expected = predict(server, row(server), route=f"/versions/{old}")[0]
    new = max(states(server.model)) + 1
    folder = tiny.publish(base / str(old), base, new)
    try:
        wait_until(lambda: states(server.model)[old] == "END")
        assert states(server.model)[new] == "AVAILABLE"
        assert_same(predict(server, row(server), route=f"/versions/{new}")[0], expected)
        assert call(f"{server.model}/versions/{old}:predict", {"instances": [row(server)]})[0] == 404
    finally:
        shutil.rmtree(folder.rename(base / ".tmp-removed"))
    wait_until(lambda: states(server.model)[new] == "END")
    assert_same(predict(server, row(server), route=f"/versions/{old}")[0], expected)
