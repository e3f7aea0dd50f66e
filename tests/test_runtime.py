import os
import platform
import subprocess
import sys

import pytest

from dvc_tf import runtime

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "ENABLE_RUNTIME_UPTIME_TELEMETRY")


def test_telemetry_is_off_before_any_library_that_has_it_can_load():
    code = (
        "import os, sys, dvc_tf\n"
        "assert not {'onnxruntime', 'huggingface_hub', 'tensorflow'} & set(sys.modules)\n"
        f"print(*map(os.environ.get, {SWITCHES}))"
    )
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    environment["HF_HUB_DISABLE_TELEMETRY"] = ""
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert said.split() == ["1", "1", "0"]


@pytest.mark.parametrize(
    ("asked", "cores", "limit"), [("", 64, 0), ("", 3, 3), ("0", 3, 3), ("5", 3, 5), ("4,2", 64, 4)]
)
def test_threads_keep_to_the_share_of_the_machine(monkeypatch, asked, cores, limit):
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": asked})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(runtime, "cores", lambda: cores)
    runtime.configure()
    assert runtime.thread_limit() == limit
    assert os.environ.get("TF_NUM_INTRAOP_THREADS") == {3: "3", 64: None}[cores]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_arrays_stay_in_the_heap_once_a_dataset_has_read_from_python():
    code = """
import ctypes
from dvc_tf import runtime
runtime.load_tensorflow()
import tensorflow as tf

class Counts(ctypes.Structure):
    _fields_ = [("before", ctypes.c_int * 3), ("mapped", ctypes.c_int), ("after", ctypes.c_int * 6)]

libc = ctypes.CDLL(None)
libc.mallinfo.restype = Counts
list(tf.data.Dataset.from_generator(lambda: [1], output_signature=tf.TensorSpec([], tf.int32)))
mapped = libc.mallinfo().mapped
array = bytearray(2**27)
print(libc.mallinfo().mapped > mapped)
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "False\n"
