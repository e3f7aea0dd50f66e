"""A Dask scheduler and worker processes of our own, all on 127.0.0.1."""

import contextlib
import subprocess
import sys
import threading
from pathlib import Path

import distributed

from tests.serving.calls import wait_until

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    def __init__(self, local, stack):
        self._address, self._stack, self.workers = local.scheduler_address, stack, []
        self.scheduler, self.close = local.scheduler, local.close
        self.flags = ["--runner=DaskRunner", f"--dask_client_address={self._address}"]

    def add_worker(self):
        """It has no nanny, so that it is one process, and stays dead once killed."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self._address, *LOOPBACK]
        command += ["--nthreads=1", "--no-nanny", "--memory-limit=0", "--death-timeout=120"]
        command.append(f"--name={len(self.workers)}")
        process = subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self.workers.append(process)


@contextlib.contextmanager
def running(workers):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with contextlib.ExitStack() as stack:
        local = stack.enter_context(
            distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **settings)
        )
        cluster = Cluster(local, stack)
        for _ in range(workers):
            cluster.add_worker()
        wait_until(lambda: len(local.scheduler.workers) == workers)
        yield cluster


@contextlib.contextmanager
def losing_a_worker(cluster):
    """Kills a worker that has finished one task and has another in hand."""
    ended = threading.Event()

    def kill():
        while not ended.wait(0.002):
            for worker in list(cluster.scheduler.workers.values()):
                if worker.processing and any("apply_dofn" in str(task.key) for task in list(worker.has_what)):
                    return cluster.workers[int(worker.name)].kill()

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield
    finally:
        ended.set()
        killer.join()
    assert any(process.poll() for process in cluster.workers), "the job ended before the kill"
