"""Runs a SavedModel through TensorFlow's C++ session loader, as TF Serving does.

It calls the wheel's shared library through the C API, and imports neither TensorFlow's Python package nor
dvc-tf. Usage: cc_loader.py VERSION_FOLDER < job.json, where the job has `feeds`, a list of requests that map
a tensor's name to its values and type, and `fetches`, which maps an output to its tensor's name.
"""

import ctypes
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

POINTER = ctypes.c_void_p
TYPES = {"float32": 1, "int32": 3}
STRING, STRING_BYTES = 7, 24


class Output(ctypes.Structure):
    _fields_ = (("operation", POINTER), ("index", ctypes.c_int))


folder = Path(importlib.util.find_spec("tensorflow").origin).parent
libraries = [
    ctypes.CDLL(str(folder / f"libtensorflow_{n}.so.2"), ctypes.RTLD_GLOBAL) for n in ("framework", "cc")
]


def call(name, *arguments, returns=POINTER):
    function = getattr(libraries[1], f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return POINTER(result) if returns is POINTER else result


def check():
    if call("GetCode", status, returns=ctypes.c_int):
        sys.exit(call("Message", status, returns=ctypes.c_char_p).decode())


def outputs(names):
    places = [name.split(":") for name in names]
    return (Output * len(places))(
        *(Output(call("GraphOperationByName", graph, n.encode()), int(i)) for n, i in places)
    )


def to_tensor(array):
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    tensor = call("AllocateTensor", TYPES[array.dtype.name], shape, array.ndim, ctypes.c_size_t(array.nbytes))
    ctypes.memmove(call("TensorData", tensor), array.tobytes(), array.nbytes)
    return tensor


def to_list(tensor):
    shape = [
        call("Dim", tensor, i, returns=ctypes.c_int64)
        for i in range(call("NumDims", tensor, returns=ctypes.c_int))
    ]
    kind, data, size = (
        call("TensorType", tensor, returns=ctypes.c_int),
        call("TensorData", tensor),
        int(np.prod(shape)),
    )
    if kind != STRING:
        return (
            np.frombuffer(ctypes.string_at(data, 4 * size), "f4" if kind == 1 else "i4")
            .reshape(shape)
            .tolist()
        )
    items = [POINTER(data.value + STRING_BYTES * i) for i in range(size)]
    texts = [
        ctypes.string_at(call("StringGetDataPointer", x), call("StringGetSize", x, returns=ctypes.c_size_t))
        for x in items
    ]
    return np.reshape([text.decode() for text in texts], shape).tolist()


job, status, graph = json.load(sys.stdin), call("NewStatus"), call("NewGraph")
tags = (ctypes.c_char_p * 1)(b"serve")
session = call(
    "LoadSessionFromSavedModel",
    call("NewSessionOptions"),
    None,
    sys.argv[1].encode(),
    tags,
    1,
    graph,
    None,
    status,
)
check()
answers = []
for feeds in job["feeds"]:
    values = (POINTER * len(feeds))(*(to_tensor(np.array(*feed)) for feed in feeds.values()))
    results = (POINTER * len(job["fetches"]))()
    fetches = outputs(job["fetches"].values())
    call(
        "SessionRun",
        session,
        None,
        outputs(feeds),
        values,
        len(feeds),
        fetches,
        results,
        len(results),
        None,
        0,
        None,
        status,
    )
    check()
    answers.append(
        {name: to_list(POINTER(result)) for name, result in zip(job["fetches"], results, strict=True)}
    )
assert not {"tensorflow", "keras", "dvc_tf"} & set(sys.modules)
json.dump(answers, sys.stdout)
