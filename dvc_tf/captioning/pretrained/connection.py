"""The way to an endpoint: which key goes there, whether through a proxy, how often, and when again."""

import ipaddress
import json
import logging
import math
import os
import re
import socket
import threading
import time
import urllib.parse
from typing import Any, NamedTuple

from dvc_tf.captioning.pretrained import wording
from dvc_tf.errors import DvcError, Unavailable

logger = logging.getLogger("dvc_tf.endpoint")

KEY_VARIABLE, OPENAI_VARIABLE = "DVC_TF_API_KEY", "OPENAI_API_KEY"
RATE_VARIABLE = "DVC_TF_REQUESTS_PER_MINUTE"
RETRIES, RETRIES_OVER_LIMIT = 4, 8
"""Pauses double from a second, so eight outlast a limit by the minute."""
TIMEOUT_SECONDS = LONGEST_PAUSE = 600.0
_QUOTA_SPENT = re.compile("insufficient_quota|PerDay")


class Route(NamedTuple):
    """`variable` names where `key` came from. A `direct` route passes by any proxy."""

    variable: str
    key: str
    direct: bool


def route(url: str) -> Route:
    try:
        parts = urllib.parse.urlsplit(url)
        host, port = parts.hostname or "", parts.port
        valid = parts.scheme in ("http", "https") and host and port != 0
    except ValueError:
        valid = False
    if not valid:
        raise DvcError("--endpoint must be an API's address, such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise DvcError(f"--endpoint takes no key or query in its address; put the key in {KEY_VARIABLE}")
    secure, variable = parts.scheme == "https", KEY_VARIABLE
    is_openai = secure and port in (None, 443) and re.fullmatch(r"([a-z]+\.)?api\.openai\.com", host)
    if is_openai and os.environ.get(OPENAI_VARIABLE, "").strip():
        variable = OPENAI_VARIABLE
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise DvcError(f"{variable} holds a space or a character that no key has")
    addresses = _addresses(host)
    if addresses and all(address.is_loopback or address.is_unspecified for address in addresses):
        return Route(variable, key, direct=True)
    if secure or not key:
        return Route(variable, key, direct=False)
    if not addresses or any(address.is_global for address in addresses):
        raise DvcError(
            f"{url}: {host} is not found on a private network, and plain HTTP would show {variable} to "
            "anyone on the way; use https://, or unset the key"
        )
    return Route(variable, key, direct=True)  # A proxy could read the key.


def _addresses(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    try:
        found = socket.getaddrinfo("localhost" if host == "localhost." else host, None)
    except (OSError, ValueError):  # Behind a proxy, outside names need not resolve.
        return []
    addresses = [ipaddress.ip_address(entry[4][0]) for entry in found]
    return [getattr(address, "ipv4_mapped", None) or address for address in addresses]


class Reply(NamedTuple):
    """`body` is the JSON, or else the text. `fault` has an error's code and message, without the key."""

    status: int
    body: Any
    fault: str


class Connection:
    """Threads may share it, and then keep to one rate and wait out a limit together."""

    def __init__(self, url: str) -> None:
        import httpx2  # Only an endpoint needs it, and it is slow to import.

        self.url, self.route, self._gap = url, route(url), _seconds_between_requests()
        self._lock, self._next_turn = threading.Lock(), 0.0
        try:
            self._client = httpx2.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {self.route.key}"} if self.route.key else {},
                timeout=httpx2.Timeout(TIMEOUT_SECONDS, connect=10.0),
                transport=httpx2.HTTPTransport() if self.route.direct else None,
                follow_redirects=False,
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise DvcError(
                f"{url}: cannot use this address, its proxy or its certificates: {error}"
            ) from None

    def post(self, path: str, body: dict[str, Any]) -> Reply:
        """The first reply that is no passing fault, or else the last."""
        import httpx2

        failures, pause = 0, 0.0
        while True:
            self._wait_for_turn(pause)
            failures += 1
            pause = min(2.0 ** (failures - 1), 60.0)
            try:
                response = self._client.post(path, json=body)
            except httpx2.RequestError as error:
                if failures <= RETRIES:
                    continue
                cause = self.hidden(str(error))
                raise Unavailable(f"{self.url}: no answer after {failures} tries: {cause}") from None
            reply = self._read(response)
            if reply.status == 429 and not _QUOTA_SPENT.search(response.text):
                retries = RETRIES_OVER_LIMIT
            elif reply.status in (408, 409) or reply.status >= 500:
                retries = RETRIES
            else:
                return reply
            pause = _asked_pause(response) or pause
            if failures > retries or pause > LONGEST_PAUSE:
                return reply
            if pause >= 10:
                logger.info("%s: status %d; trying again in %.0f s", self.url, reply.status, pause)

    def hidden(self, text: str) -> str:
        return text.replace(self.route.key, "[key]") if len(self.route.key) >= 6 else text

    def _wait_for_turn(self, pause: float) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(self._next_turn, now + pause)
            self._next_turn = turn + self._gap
        time.sleep(turn - now)

    def _read(self, response: Any) -> Reply:
        status = response.status_code
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        if isinstance(body, list) and body:  # Gemini wraps an error so.
            body = body[0]
        error = body.get("error") if isinstance(body, dict) else None
        if status == 200 and not error:
            return Reply(status, body, "")
        if status == 200:  # A gateway that has begun its reply can only put the status in the body.
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and code >= 400 else 400
        if isinstance(error, dict) and error.get("message"):
            said = f"{error['message']} ({error.get('code') or error.get('type') or status})"
        else:
            said = body if isinstance(body, str) else json.dumps(error or body, ensure_ascii=False)
        return Reply(status, body, wording.plain(self.hidden(response.headers.get("location", said))))


def _asked_pause(response: Any) -> float:
    """In seconds, from a header or from Gemini's body; 0 if the server names none."""
    for text, pattern, unit in (
        (response.headers.get("retry-after-ms", ""), r"^(\d+\.?\d*)$", 0.001),
        (response.headers.get("retry-after", ""), r"^(\d+\.?\d*)$", 1.0),
        (response.text, r"(?:retry|try again) in (\d+\.?\d*) ?s", 1.0),
        (response.text, r'retryDelay\\?": ?\\?"(\d+\.?\d*)s', 1.0),
    ):
        if found := re.search(pattern, text):
            return float(found[1]) * unit
    return 0.0


def _seconds_between_requests() -> float:
    text = os.environ.get(RATE_VARIABLE, "").strip() or "0"
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not (rate == 0 or rate >= 0.01):
        raise DvcError(f"{RATE_VARIABLE} must be a number from 0.01, or 0 for no limit, not {text}")
    return 60 / rate if rate else 0.0
