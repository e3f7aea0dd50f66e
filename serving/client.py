"""Clients of TF Serving and of the embedded server. REST needs no TensorFlow."""

import json
import re
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import urllib3

from dvc_tf import runtime
from dvc_tf.errors import DvcError
from dvc_tf.serving import protocol, rest_codec
from dvc_tf.serving.protocol import ServingError, Tensors
from dvc_tf.serving.remote import RemoteModel

CONNECT_SECONDS = 5.0
KEPT_CONNECTIONS = 1024  # One for each thread that calls. Past this, urllib3 logs warnings.
_CODES = {
    400: "INVALID_ARGUMENT",
    404: "NOT_FOUND",
    413: "RESOURCE_EXHAUSTED",
    429: "UNAVAILABLE",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def _parse_url(url: str, schemes: tuple[str, ...]) -> urllib3.util.Url:
    try:
        parts = urllib3.util.parse_url(url if "://" in url else f"{schemes[0]}://{url}")
    except ValueError:
        parts = urllib3.util.Url()
    if "@" in url.split("://")[-1].split("/")[0]:
        raise DvcError("a server's address cannot hold a user name or password")
    if parts.scheme not in schemes or not parts.host or parts.query:
        raise DvcError(
            f"{url}: not a server's address, such as http://127.0.0.1:8501 or grpc://127.0.0.1:8500"
        )
    return parts


def _to_array(value: Any) -> np.ndarray:
    """JSON has no types; an export's numbers are all 32 bits wide."""
    array = np.array(value)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, object))


class RestClient(RemoteModel):
    """A model behind TF Serving's REST API; see `RemoteModel` for the options.

    `url` is the server's root, or the model's own address, `.../v1/models/NAME`, which then gives the name.
    """

    def __init__(
        self, url: str, name: str = protocol.DEFAULT_NAME, *, timeout: float = 120.0, retries: int = 4
    ) -> None:
        parts = _parse_url(url, ("http", "https"))
        prefix = (parts.path or "").rstrip("/")
        if match := re.fullmatch("(.*)/v1/models/([^/:]+)(?::predict)?", prefix):
            prefix, name = match[1], unquote(match[2])
        super().__init__(f"{parts.scheme}://{parts.netloc}{prefix}", name, timeout, retries)
        self._model_url = f"{self.address}/v1/models/{quote(name, safe='')}"
        self._pool = urllib3.PoolManager(maxsize=KEPT_CONNECTIONS, retries=False)

    def close(self) -> None:
        self._pool.clear()

    def _request(self, method: str, path: str, key: str, body: bytes | None = None) -> Any:
        """The value under `key` in the reply."""
        # urllib3 sends the body under the connect limit, so that is short only where there is none.
        connect = self.timeout if body else min(self.timeout, CONNECT_SECONDS)
        try:
            response = self._pool.request(
                method,
                self._model_url + path,
                body=body,
                headers={"Content-Type": "application/json"},
                timeout=urllib3.Timeout(connect=connect, read=self.timeout),
            )
        except urllib3.exceptions.ReadTimeoutError as error:
            raise ServingError("DEADLINE_EXCEEDED", f"no reply within {self.timeout:g} s") from error
        except urllib3.exceptions.SSLError as error:
            raise ServingError("UNKNOWN", f"TLS failed: {error}") from error
        except urllib3.exceptions.HTTPError as error:
            root = error.__cause__ or error.__context__ or error
            cause = getattr(root, "strerror", None) or repr(root)[:200]
            raise ServingError("UNAVAILABLE", f"cannot reach the server: {cause}") from error
        try:
            reply = json.loads(response.data)
            if response.status == 200:
                return reply[key]
            message = str(reply["error"])[:1000]
        except (LookupError, TypeError, ValueError, RecursionError):
            message = f"HTTP {response.status}, and not a reply of TF Serving's REST API"
        raise ServingError(_CODES.get(response.status, "UNKNOWN"), message)

    def _available_versions(self) -> list[int]:
        statuses = self._request("GET", "", "model_version_status")
        return [int(status["version"]) for status in statuses if status["state"] == "AVAILABLE"]

    def _predict(self, signature: str, inputs: Tensors, version: int | None) -> Tensors:
        columns = {key: value.tolist() for key, value in inputs.items()}
        body = json.dumps(
            {"signature_name": signature, "inputs": columns}, default=rest_codec.to_b64
        ).encode()
        path = ":predict" if version is None else f"/versions/{version}:predict"
        outputs = self._request("POST", path, "outputs", body)
        if not isinstance(outputs, dict):  # A lone output loses its name, and only `describe` has one.
            outputs = {protocol.DESCRIPTION: outputs}
        return {key: _to_array(value) for key, value in outputs.items()}


def connect(
    url: str, name: str = protocol.DEFAULT_NAME, *, timeout: float = 120.0, retries: int = 4
) -> RemoteModel:
    """A client for an http://, https:// or grpc:// address. Nothing is sent before its first use.

    It follows no redirect and uses no proxy. `RemoteModel` has the options.
    """
    if not url.lower().startswith("grpc://"):
        return RestClient(url, name, timeout=timeout, retries=retries)
    parts = _parse_url(url, ("grpc",))
    if parts.port is None or (parts.path or "").strip("/"):
        raise DvcError(f"{url}: a gRPC address is a host and a port, such as grpc://127.0.0.1:8500")
    runtime.load_tensorflow()  # TF Serving's protos import it.
    from dvc_tf.serving.grpc_client import GrpcClient

    return GrpcClient(f"{parts.host}:{parts.port}", name, timeout=timeout, retries=retries)
