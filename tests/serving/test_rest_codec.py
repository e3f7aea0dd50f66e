import base64
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from dvc_tf.serving import rest_codec
from dvc_tf.serving.protocol import ServingError

TYPES = {"x": np.dtype(np.float32), "n": np.dtype(np.int32), "s_bytes": np.dtype(object)}
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["b64", *TYPES]), inner),
    max_leaves=8,
)


def decode(document, types=TYPES):
    return rest_codec.decode(
        document if isinstance(document, bytes) else json.dumps(document).encode(), lambda _: types
    )


@given(st.data(), st.integers(1, 3), st.booleans())
def test_what_is_encoded_decodes_to_the_same_bits(data, size, by_rows):
    tensors = {
        "x": data.draw(hnp.arrays(np.float32, (size, 2, 3))),
        "n": data.draw(hnp.arrays(np.int32, size)),
        "s_bytes": np.array([data.draw(st.binary()) for _ in range(size)], object),
    }
    (value,) = json.loads(rest_codec.encode(tensors, by_rows)).values()
    request = decode({"instances" if by_rows else "inputs": value})
    assert (request.signature, request.by_rows) == ("serving_default", by_rows)
    for key, expected in tensors.items():
        assert request.inputs[key].dtype == expected.dtype
        np.testing.assert_array_equal(request.inputs[key], expected)


@given(st.sampled_from(["instances", "inputs"]), st.sampled_from(list(TYPES)), VALUES)
def test_any_json_is_decoded_or_refused_as_invalid(layout, key, value):
    try:
        request = decode({layout: value}, {key: TYPES[key]})
    except ServingError as error:
        assert error.code == "INVALID_ARGUMENT"
    else:
        assert request.inputs[key].dtype == TYPES[key]


@pytest.mark.parametrize(
    "value",
    [b"[" * 70 + b"1" + b"]" * 70, b"[" * 100_000, b"9" * 400, b"9" * 5000, b'"\xff"', b"[[1], 2]"],
    ids=len,
)
def test_extreme_values_are_refused_briefly(value):
    with pytest.raises(ServingError) as caught:
        decode(b'{"inputs": ' + value + b"}", {"x": TYPES["x"]})
    assert len(str(caught.value)) < 300


def test_base64_may_be_wrapped_or_unpadded():
    raw = bytes(range(100))
    text = base64.encodebytes(raw).decode().replace("=", "")
    assert decode({"inputs": [{"b64": text}, "é"]}, {"s": np.dtype(object)}).inputs["s"].tolist() == [
        raw,
        b"\xc3\xa9",
    ]


def test_floats_are_written_short_and_text_as_text():
    outputs = {"x": np.array([0.2, 3], np.float32), "s": np.array(["人".encode(), b'"'], object)}
    assert (
        rest_codec.encode(outputs, False).decode() == '{"outputs": {"x": [0.2, 3.0], "s": ["人", "\\""]}}\n'
    )
