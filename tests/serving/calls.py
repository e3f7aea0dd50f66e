"""Plain HTTP for tests, with none of the client's help."""

import json
import time

import urllib3


def call(url, body=None, method=None):
    """The status and the JSON of a reply."""
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    method = method or ("GET" if body is None else "POST")
    response = urllib3.request(method, url, body=data, retries=False, timeout=120)
    assert response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(response.data)


def states(model_url):
    return {int(entry["version"]): entry["state"] for entry in call(model_url)[1]["model_version_status"]}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
