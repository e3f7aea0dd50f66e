"""Load the embedded server with many clients, malformed requests and a change of version. Linux only.

Every answer is compared with what the export gives in this process. The clients do not retry. The exit
status is 1 if a good request fails or gets another answer, a malformed one is not refused, the new version
does not take over, or the server's memory grows. If the swap is slow, the load goes on until after it.

    python -m benchmarks.serving_load MODEL_BASE --features FEATURES
"""

import json
import random
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import urllib3

from benchmarks import timing
from benchmarks.processes import Server, cpu_seconds, megabytes, served
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.source import open_features
from dvc_tf.serving import protocol
from dvc_tf.serving.client import connect
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip, Event

MAX_GROWTH = 1.10
LONGEST_SWAP = 600
MALFORMED = [
    b'{"instances": [',
    b'{"instances": []}',
    b"[" * 100_000,
    b"\xff" * 1_000_000,
    b'{"signature_name": "none", "inputs": {}}',
    b'{"inputs": {"features": [[[1], [1, 2]]], "num_rows": [2], "duration": [1]}}',
    b'{"signature_name": "binary", "instances": [{"features_bytes": {"b64": "?"}, "duration": 1}]}',
]


@dataclass
class Log:
    """`swapped` is when the old version was first seen to be gone; the clients stop at `end`."""

    swapped: float = np.inf
    end: float = np.inf
    latencies: list[float] = field(default_factory=list)
    after_swap: list[int] = field(default_factory=list)
    refused: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def make_clips(model: ExportedModel, features: str | None, count: int) -> list[Clip]:
    """The first window of `count` videos. Each has its own duration, and so its own right answer."""
    about, rng = model.description, np.random.default_rng(0)
    if features:
        source = open_features(features)
        most = min(about["max_rows"], int(about["window_seconds"] / about["seconds_per_row"]))
        arrays = [source.read(str(name))[:most] for name in rng.permutation(source.ids())[:count]]
    else:
        arrays = [
            rng.random((rng.integers(30, 200), about["feature_width"]), np.float32) for _ in range(count)
        ]
    return [Clip(array, len(array) * about["seconds_per_row"] + i / 7) for i, array in enumerate(arrays)]


def same(found: list[Event], expected: list[Event]) -> bool:
    numbers = [[(event.start, event.end, event.score) for event in events] for events in (found, expected)]
    words = [[event.sentence for event in events] for events in (found, expected)]
    return words[0] == words[1] and np.allclose(numbers[0], numbers[1], atol=1e-4)


def run_client(
    number: int, server: Server, clips: list[Clip], expected: list[list[list[Event]]], log: Log
) -> None:
    """Even clients use REST and odd ones gRPC. A malformed request follows one good request in four."""
    rng = random.Random(number)
    with connect(server.urls[number % 2], retries=0) as client:
        while (start := time.monotonic()) < log.end:
            index = rng.randrange(len(clips))
            try:
                events = protocol.to_events(client.predict(*protocol.to_request([clips[index]])), 0)
            except DvcError as error:
                log.faults.append(str(error))
                continue
            log.latencies.append(time.monotonic() - start)
            allowed = expected[-1:] if start > log.swapped else expected
            if not any(same(events, answers[index]) for answers in allowed):
                log.faults.append(f"a wrong answer for clip {index}")
            if start > log.swapped:
                log.after_swap.append(index)
            if rng.random() < 0.25:
                body = rng.choice(MALFORMED)
                reply = urllib3.request(
                    "POST", f"{server.urls[0]}:predict", body=body, retries=False, timeout=120
                )
                log.refused.append(reply.status)


def main() -> int:
    parser = timing.parser(__doc__)
    parser.add_argument("model", metavar="MODEL_BASE", help="it is copied, not changed")
    parser.add_argument(
        "--next", metavar="MODEL_BASE", help="a model of the same size to swap in (default: the same again)"
    )
    parser.add_argument("--features", help="real features to send (default: random ones)")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clips", type=int, default=24)
    args = parser.parse_args()

    models = [ExportedModel(folder) for folder in (args.model, args.next) if folder]
    clips = make_clips(models[0], args.features, args.clips)
    expected = [[model.caption([clip])[0] for clip in clips] for model in models]
    log, memory, alone = Log(), [], []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.clients) as pool:
        base = Path(folder)
        shutil.copytree(models[0].folder, base / "1")
        waiting = Path(shutil.copytree(models[-1].folder, base / ".tmp-2"))
        with served(base) as server:
            with connect(server.urls[0]) as client:
                for clip in clips:
                    start = time.monotonic()
                    client.predict(*protocol.to_request([clip]))
                    alone.append(time.monotonic() - start)
            start, cpu = time.monotonic(), cpu_seconds(server.pid)
            log.end = start + args.seconds + LONGEST_SWAP
            jobs = [pool.submit(run_client, n, server, clips, expected, log) for n in range(args.clients)]
            while not all(job.done() for job in jobs):
                time.sleep(0.5)
                memory.append((time.monotonic() - start, megabytes(server.pid)))
                if waiting.exists() and memory[-1][0] >= args.seconds / 2:
                    waiting.rename(base / "2")
                if log.swapped == np.inf and server.states() == {"2": "AVAILABLE", "1": "END"}:
                    log.swapped = time.monotonic()
                    log.end = max(start + args.seconds, log.swapped + args.seconds / 6)
            for job in jobs:
                job.result()
            seconds, cpu = time.monotonic() - start, cpu_seconds(server.pid) - cpu

    times, sizes = np.array(memory).T
    before = sizes[(times > args.seconds / 3) & (times < args.seconds / 2)].max()
    last = sizes[times > times[-1] - args.seconds / 6].max()
    checks = {
        "a malformed request was not refused with 400": set(log.refused) != {400},
        "the new version answered no request": not log.after_swap,
        f"memory grew by more than {MAX_GROWTH - 1:.0%}": last > before * MAX_GROWTH,
    }
    log.faults += [fault for fault, failed in checks.items() if failed]
    report = {
        "seconds": round(seconds, 1),
        "median_rows": np.median([len(clip.features) for clip in clips]),
        "good_requests": len(log.latencies),
        "good_requests_after_swap": len(log.after_swap),
        "malformed_requests": len(log.refused),
        "requests_per_second": round(len(log.latencies) / seconds, 2),
        "server_cpu_seconds_per_request": round(cpu / len(log.latencies), 3),
        "server_cores_used": round(cpu / seconds, 2),
        "median_latency_alone": round(float(np.median(alone)), 3),
        "latency_p50_p95_p99": np.percentile(log.latencies, [50, 95, 99]).round(3).tolist(),
        "swap_seconds": round(log.swapped - start - args.seconds / 2, 1),
        "memory_mb_before_peak_end": [round(before), round(sizes.max()), round(last)],
        "faults": len(log.faults),
    }
    print(json.dumps(report, indent=1), *sorted(set(log.faults)), sep="\n")
    return int(bool(log.faults))


if __name__ == "__main__":
    sys.exit(main())
