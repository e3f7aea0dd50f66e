"""A describer that asks any vision model behind an OpenAI-compatible API."""

import logging
import re
from typing import Any

from PIL import Image

from dvc_tf.captioning.pretrained import answers, message, sheet, wording
from dvc_tf.captioning.pretrained.connection import (
    KEY_VARIABLE,
    OPENAI_VARIABLE,
    RATE_VARIABLE,
    Connection,
    Reply,
)
from dvc_tf.captioning.pretrained.describer import Declined, Describer, Request, Wishes
from dvc_tf.errors import Unavailable

logger = logging.getLogger("dvc_tf.endpoint")

AT_ONCE = 4
MAX_TOKENS, THINKING_TOKENS = 1024, 16384
"""The first ends a loop early. A model gets the second once it has run out of the first."""

_FILTERED = re.compile(
    r"(?i)content.?(filter|(management.)?policy)|usage polic|safety|moderation|data.?inspection|prohibited"
    r"|inappropriate|flagged"
)
_BAD_KEY = re.compile(r"(?i)api.?key")
_TOO_LONG = re.compile(r"(?i)context.?(length|size|window)|maximum model length|too (long|large)")
_PICTURES = re.compile(r"(?i)\b(image|vision|multi-?modal|mmproj)")
_TOO_MANY = re.compile(r"(?i)(at most|up to|only|more than|too many|multiple|single|maximum).{0,20} image")
_BLIND = re.compile(r"(?i)(not|n't|unable to) (see|view|process) (any )?(image|picture)s|text-(only|based)")


class EndpointDescriber(Describer):
    """It learns from the replies what the server takes: which settings, how many tokens and pictures."""

    def __init__(self, url: str, model: str, wishes: Wishes, at_once: int = AT_ONCE) -> None:
        super().__init__(wishes)
        self._connection = Connection(url)
        self.url, self.model, self.at_once = url, model, at_once
        self._tokens, self._one_picture = MAX_TOKENS, False
        self._refused_settings: frozenset[str] = frozenset()

    def check(self) -> None:
        """Raise Unavailable for a wrong key or model, or one that takes no pictures, by one small request."""
        pictures = [sheet.picture(Image.new("RGB", (64, 64), colour)) for colour in ("red", "blue")]
        reply = self._send([*pictures, {"type": "text", "text": "Name the colours."}], must_fit=False)
        if reply.status != 200 and not _is_filtered(reply):
            raise Unavailable(f"{self.url}: {self._explained(reply)}")
        try:
            self._read(reply)
        except Declined as error:
            if _BLIND.search(str(error)):
                raise Unavailable(f"{self.url}: {self._takes_no_pictures(str(error))}") from None

    def describe(self, request: Request) -> list[str]:
        answer = self.ask(message.content(request, self.wishes))
        return [wording.clean(answer) if self.wishes.english and self.wishes.prompt is None else answer]

    def ask(self, parts: sheet.Parts) -> str:
        """The answer, in one line. Raises Declined for this message, or Unavailable for all."""
        tokens, reply = self._tokens, self._send(parts)
        if reply.status != 200 and not _is_filtered(reply):
            if reply.status not in (400, 413, 415, 422) and reply.status < 500:
                raise Unavailable(f"{self.url}: {self._explained(reply)}")
            self.check()  # If the server still answers another request, the fault is this one's alone.
        try:
            return self._read(reply)
        except Declined as error:
            can_grow = tokens < THINKING_TOKENS and "max_tokens" not in self._refused_settings
            if not (isinstance(error, answers.CutOff) and can_grow):
                raise Declined(f"{self.model} at {self.url}: {error}") from None
        self._tokens = THINKING_TOKENS
        return self.ask(parts)

    def _send(self, parts: sheet.Parts, must_fit: bool = True) -> Reply:
        """Again, for as long as the reply tells of a form that would suit the server better."""
        settings: dict[str, Any] = {"temperature": 0, "max_tokens": self._tokens}
        settings = {name: value for name, value in settings.items() if name not in self._refused_settings}
        sent = sheet.joined(parts) if self._one_picture else parts
        body = {"model": self.model, "messages": [{"role": "user", "content": sent}], **settings}
        reply = self._connection.post("chat/completions", body)
        if reply.status == 200:
            # Ollama drops the first pictures that its context cannot hold, and its reply does not say so.
            if isinstance(reply.body, dict) and reply.body.get("system_fingerprint") == "fp_ollama":
                self._use_one_picture("Ollama may drop some of several")
                if must_fit and sheet.count(sent) > 1:
                    return self._send(parts)
        elif reply.status in (400, 413, 422, 500) and not _is_filtered(reply):
            too_long = reply.status == 413 or _TOO_LONG.search(reply.fault)
            refused = {name for name in settings if name in reply.fault}
            if too_long and settings.get("max_tokens") == THINKING_TOKENS:
                refused.add("max_tokens")
            if refused:
                self._refused_settings |= refused
                return self._send(parts, must_fit)
            if sheet.count(sent) > 1 and (too_long or _TOO_MANY.search(reply.fault)):
                self._use_one_picture(reply.fault[:200])
                return self._send(parts, must_fit)
        return reply

    def _use_one_picture(self, cause: str) -> None:
        if not self._one_picture:
            self._one_picture = True
            logger.info("%s: an event's frames go as one picture: %s", self.url, cause)

    def _read(self, reply: Reply) -> str:
        if reply.status != 200:
            cause = "a content filter rejected the request" if _is_filtered(reply) else "the request failed"
            raise Declined(f"{cause}: {reply.fault[:300]}")
        try:
            return self._connection.hidden(answers.read(reply.body))
        except Declined as error:
            raise type(error)(self._connection.hidden(str(error))) from None
        except (AttributeError, LookupError, TypeError):
            raise Unavailable(
                f"{self.url}: its answer is not a chat completion; does it end in /v1?"
            ) from None

    def _explained(self, reply: Reply) -> str:
        status, said, route = reply.status, reply.fault[:300], self._connection.route
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(said)):
            if route.key:
                return f"it refused the key in {route.variable} (status {status}): {said}"
            return f"it wants a key: set {KEY_VARIABLE} ({OPENAI_VARIABLE} goes only to OpenAI): {said}"
        if 300 <= status < 400:
            return f"it redirects to {said}; frames go only to the address that --endpoint names"
        if status in (404, 405):
            return f"no model {self.model} there, or the address lacks its /v1: {said}"
        if status == 429:
            return f"it stays over its limit or quota ({RATE_VARIABLE} sets a rate): {said}"
        if _PICTURES.search(said.replace(self.model, "")):
            return self._takes_no_pictures(said)
        return f"a request for {self.model} failed with status {status}: {said}"

    def _takes_no_pictures(self, said: str) -> str:
        return f"{self.model} takes no pictures; give --endpoint-model a vision model: {said}"


def _is_filtered(reply: Reply) -> bool:
    return reply.status in (400, 403, 422, 451, 500) and _FILTERED.search(reply.fault) is not None
