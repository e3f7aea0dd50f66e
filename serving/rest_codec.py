"""Predict requests and replies in TF Serving's JSON, by rows ("instances") or by columns ("inputs")."""

import base64
import json
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dvc_tf.serving.protocol import SERVING_DEFAULT, Tensors, invalid

_JSON_TYPES: dict[str, set[type]] = {"f": {int, float}, "i": {int}, "u": {int}, "b": {bool}, "O": {str, dict}}


class Request(NamedTuple):
    signature: str
    inputs: Tensors
    by_rows: bool


def to_b64(value: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(value).decode()}


def _is_b64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_b64(value)


def _to_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not _is_b64(value):
        raise ValueError('an object here must be {"b64": "..."}')
    text = "".join(value["b64"].split())
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def _to_array(key: str, value: Any, dtype: np.dtype) -> np.ndarray:
    try:
        array = np.array(value, object)
        items = array.ravel().tolist()
        if wrong := set(map(type, items)) - _JSON_TYPES.get(dtype.kind, set()):
            if list in wrong:
                raise ValueError("its lists differ in length or depth; pad them")
            item = next(item for item in items if type(item) in wrong)
            expected = "string" if dtype.kind == "O" else dtype
            raise ValueError(f"{reprlib.repr(item)} is not of expected type: {expected}")
        if dtype.kind == "O":
            items = [_to_bytes(item) for item in items]
        with np.errstate(over="ignore"):  # Too large a float becomes infinity, which the model flags.
            return np.array(items, dtype).reshape(array.shape)
    except (ValueError, OverflowError) as error:
        raise invalid(f"Failed to process input {key!r}: {error}") from None


def _lone_input(value: Any, names: list[str]) -> dict[str, Any]:
    if len(names) > 1:
        raise invalid(f"Expecting an object with the keys {names}, as the signature has several inputs")
    return {names[0]: value}


def _rows_to_columns(rows: Any, names: list[str]) -> dict[str, Any]:
    if not isinstance(rows, list) or not rows:
        raise invalid("'instances' must be a list that is not empty")
    if not _is_named(rows[0]):
        return _lone_input(rows, names)
    for index, row in enumerate(rows):
        if not _is_named(row) or sorted(row) != names:
            raise invalid(f"Failed to process element {index} of 'instances': its keys must be {names}")
    return {name: [row[name] for row in rows] for name in names}


def decode(body: bytes | bytearray, input_types: Callable[[str], Mapping[str, np.dtype]]) -> Request:
    """`input_types` gives the type of each input of a signature."""
    try:
        document = json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise invalid(f"JSON Parse error: {error}") from None
    if not isinstance(document, dict):
        raise invalid("The request must be a JSON object")
    signature = document.get("signature_name", "")
    if not isinstance(signature, str):
        raise invalid("'signature_name' must be a string")
    signature = signature or SERVING_DEFAULT
    types = input_types(signature)
    names = sorted(types)
    by_rows = "instances" in document
    if by_rows == ("inputs" in document):
        raise invalid("The request needs exactly one of the keys 'inputs' and 'instances'")
    if by_rows:
        columns = _rows_to_columns(document["instances"], names)
    elif _is_named(document["inputs"]):
        columns = document["inputs"]
    else:
        columns = _lone_input(document["inputs"], names)
    if missing := [name for name in names if name not in columns]:
        raise invalid(f"Missing named input: {', '.join(missing)} in 'inputs' object.")
    return Request(signature, {name: _to_array(name, columns[name], types[name]) for name in names}, by_rows)


def _to_json(key: str, array: np.ndarray) -> Any:
    if array.dtype == np.float32:
        return array.astype(str).astype(float).tolist()  # The fewest digits that give the same float32.
    if array.dtype.kind != "O":
        return array.tolist()
    items = [to_b64(item) if key.endswith("_bytes") else item.decode(errors="replace") for item in array.flat]
    return np.array(items, object).reshape(array.shape).tolist()


def encode(outputs: Tensors, by_rows: bool) -> bytes:
    """A signature with one output answers without that output's name."""
    columns = {key: _to_json(key, array) for key, array in outputs.items()}
    sizes = {array.shape[:1] for array in outputs.values()}
    if by_rows and (len(sizes) > 1 or () in sizes):
        raise invalid("The outputs do not share a first dimension; use 'inputs'")
    reply: Any = columns
    if len(columns) == 1:
        (reply,) = columns.values()
    elif by_rows:
        reply = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps({"predictions" if by_rows else "outputs": reply}, ensure_ascii=False).encode() + b"\n"
