import os
import subprocess
import sys

from dvc_tf.hub import sessions
from dvc_tf.hub.files import Weights
from dvc_tf.hub.graph import FLOAT, Graph


def test_threads_follow_the_affinity_and_not_the_hosts_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    graph = Graph(Weights([]))
    session = sessions._session(graph.finish([graph.op("Neg", graph.input("x", FLOAT, [1]))]))
    assert session.get_session_options().intra_op_num_threads == 1


def test_a_gpu_that_does_not_start_leaves_standard_output_alone(monkeypatch, capsys, caplog):
    library, real = sessions.onnxruntime, sessions.onnxruntime.InferenceSession

    def falls_back(graph, options, providers):
        print("EP Error")
        return real(graph, options, providers[-1:])

    monkeypatch.setattr(library, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(library, "preload_dlls", lambda: print("Failed to load libcudart.so.13"))
    monkeypatch.setattr(library, "InferenceSession", falls_back)
    assert sessions.gpus.__wrapped__() == ()
    assert capsys.readouterr().out == ""
    assert "libcudart.so.13" in caplog.text and "<1.27" in caplog.text


def test_other_weights_of_the_same_size_and_date_are_converted_anew(tmp_path):
    file = tmp_path / "model.safetensors"
    file.write_bytes(b"one")
    before, key = file.stat(), sessions.cache_key(1, [file])
    assert sessions.cache_key(1, [file]) == key
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock ticks coarsely.
        file.write_bytes(b"two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sessions.cache_key(1, [file]) != key


def test_a_run_that_writes_no_graph_imports_nothing_to_write_one(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "cache_folder", lambda: tmp_path)
    bits = sessions.exact_bits.__wrapped__()
    script = (
        "import pathlib, sys; from dvc_tf.hub import minilm, sessions, smolvlm, xclip;"
        "sessions.cache_folder = lambda: pathlib.Path(sys.argv[1]);"
        "print(sessions.exact_bits(), *sys.modules.keys() & {'onnx', 'ml_dtypes'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == f"{bits}\n"


def test_the_overflow_trial_needs_no_sound_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "cache_folder", lambda: tmp_path)
    bits = sessions.exact_bits.__wrapped__()
    [trial] = tmp_path.glob("*.onnx")
    trial.write_bytes(b"damaged")
    assert sessions.exact_bits.__wrapped__() == bits
    monkeypatch.setattr(sessions, "cache_folder", lambda: trial)  # A file in the folder's place
    assert sessions.exact_bits.__wrapped__() == bits
