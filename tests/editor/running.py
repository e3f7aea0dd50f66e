"""A draft with its videos, and `dvc-tf review` as a process or a thread."""

import contextlib
import os
import queue
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import uvicorn

from dvc_tf.formats.caption_files import read_captions
from dvc_tf.timeline import Event, Timeline
from dvc_tf.workflows import review
from tests.formats.writing.drafts import write_draft
from tests.media.films import film

EVENTS = (
    Event(0, 2, "a dog runs", 0.9),
    Event(2, 4, "a cat sits", 0.2),
    Event(5, 7, "noise", 0.5),
    Event(7, 9, "the end", 0.7),
)


def project(folder):
    """Video `a` plays in a browser as it is, and `b` does not."""
    film(folder / "videos/a.mp4", 100)
    film(folder / "videos/b.avi", 100, codec="mpeg4", sound=("mp2", 10))
    videos = {
        "a": Timeline(EVENTS, 10.0, speech=(Event(1, 2, "hello"),)),
        "b": Timeline(EVENTS[:1], 10.0),
    }
    write_draft(folder / "draft.json", videos)


def saved(path, video="a"):
    events = read_captions(path).videos[video].events
    return [(e.start, e.end, e.sentence, e.labelled_by, e.checked) for e in events]


@contextlib.contextmanager
def reviewing(folder, captions="draft.json", port=0):
    """Yields the address. The server is killed, with no chance to tidy up."""
    command = [sys.executable, "-m", "dvc_tf", "review", captions, "--videos", "videos", "--port", str(port)]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextlib.contextmanager
def serving(folder, captions="draft.json", **options):
    """As `reviewing`, for a test that needs no kill: a thread saves starting Python."""
    addresses, servers = queue.Queue(), queue.Queue()
    connections = contextlib.ExitStack()

    class Listener(socket.socket):
        """Its connections end with the server, as a process's do. One that comes last would stay open."""

        def accept(self):
            connection, peer = super().accept()
            return connections.enter_context(connection), peer

    class Server(uvicorn.Server):
        def run(self, sockets):
            servers.put(self)
            with Listener(fileno=sockets[0].detach()) as listener, connections:
                super().run([listener])

    with ThreadPoolExecutor(1) as pool:
        with (
            mock.patch.object(uvicorn, "Server", Server),
            mock.patch.object(review, "print", lambda text, flush: addresses.put(text), create=True),
        ):
            options = {"port": 0} | options
            running = pool.submit(review.review, folder / captions, folder / "videos", **options)
            running.add_done_callback(lambda _: servers.put(None))
            server = servers.get() or running.result()
        try:
            yield addresses.get()
        finally:
            server.should_exit = True
