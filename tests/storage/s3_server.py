"""moto's S3 server on 127.0.0.1, in a process of its own. It counts the bytes of objects that it sends."""

import contextlib
import http.client
import os
import subprocess
import sys
import threading
import uuid


class Server:
    def __init__(self, port):
        self.port = port
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    def _ask(self, method, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path)
            answer = connection.getresponse()
            assert answer.status == 200
            return answer.read()

    def new_bucket(self):
        self._ask("PUT", f"/{(name := uuid.uuid4().hex)}")
        return f"s3://{name}"

    def traffic(self):
        """The requests answered so far, and the bytes sent in answer to GET."""
        return tuple(map(int, self._ask("GET", "/_traffic").split()))


@contextlib.contextmanager
def running():
    command = [sys.executable, __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Server(int(process.stdout.readline()))


def _serve():
    """Until standard input closes, so that the server never outlives the process that started it."""
    import logging

    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    store, answers = create_backend_app("s3"), []
    one_at_a_time = threading.Lock()  # S3 checks a write's condition and writes in one step. moto takes two.

    def counting(request, start):
        if request["PATH_INFO"] == "/_traffic":
            start("200 OK", [])
            return [f"{len(answers)} {sum(answers)}".encode()]
        with one_at_a_time:
            body = b"".join(store(request, start))
        answers.append(len(body) * (request["REQUEST_METHOD"] == "GET"))
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counting, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve()
