"""A describer that asks any vision model behind an OpenAI-compatible API."""

import os
import re
import urllib.parse
from typing import Any

from dvc_tf.errors import DvcError
from dvc_tf.pretrained import message, wording
from dvc_tf.pretrained.describer import Request, Unavailable, Wishes

KEY_VARIABLE = "OPENAI_API_KEY"
AT_ONCE = 4
RETRIES = 4
TIMEOUT_SECONDS = 600.0
MAX_TOKENS = 1024  # A model that reasons first needs the room.


class EndpointDescriber:
    def __init__(self, url: str, model: str, wishes: Wishes, at_once: int = AT_ONCE) -> None:
        try:
            import openai
        except ImportError:
            raise DvcError("--endpoint needs the endpoint extra: pip install '.[endpoint]'") from None
        try:
            parts = urllib.parse.urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise DvcError("--endpoint must be an API's address, such as http://127.0.0.1:8000/v1")
        if parts.username or parts.password or parts.query:
            raise DvcError(f"--endpoint takes no key or query in its address; put the key in {KEY_VARIABLE}")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise DvcError(f"{KEY_VARIABLE} holds a space or a character that no key has")
        self.url, self.model, self.wishes, self.at_once = url, model, wishes, at_once
        timeout = openai.Timeout(TIMEOUT_SECONDS, connect=10.0)
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=timeout
        )
        self._settings: dict[str, Any] = {"temperature": 0, "max_tokens": MAX_TOKENS}

    def describe(self, request: Request) -> list[str]:
        try:
            [choice, *_] = self._ask([{"role": "user", "content": message.content(request, self.wishes)}]).choices
            text, cut_short = choice.message.content or "", choice.finish_reason == "length"
            text = re.sub(r"(?s)<think>.*?$", "", text.rpartition("</think>")[2])
        except (AttributeError, TypeError, ValueError):
            raise Unavailable(
                f"{self.url}: its answer is not a chat completion; does it end in /v1?"
            ) from None
        usual = self.wishes.english and self.wishes.prompt is None
        sentence = wording.clean(text, not cut_short) if usual else wording.plain(text)
        if not sentence:
            cause = f", having used up its {MAX_TOKENS} tokens" * cut_short
            raise DvcError(f"{self.url}: {self.model} answered with no words{cause}")
        return [self._hidden(sentence)]

    def _ask(self, messages: Any) -> Any:
        import openai

        settings = self._settings
        try:
            return self._client.chat.completions.create(model=self.model, messages=messages, **settings)
        except openai.APIStatusError as error:
            if error.status_code == 400 and any(name in error.message for name in settings):
                self._settings = {}  # Some hosted models take only their own settings.
                return self._ask(messages)
            raise self._explained(error.status_code, error.message) from None  # The cause may quote the key.
        except openai.APIConnectionError as error:
            cause = self._hidden(str(error.__cause__ or error))
            raise Unavailable(f"{self.url}: no answer after {RETRIES + 1} tries: {cause}") from None

    def _explained(self, status: int, reply: str) -> DvcError:
        said = wording.plain(self._hidden(reply))[:300]
        if status in (401, 403):
            advice = (
                f"it refused the key in {KEY_VARIABLE}"
                if self._key
                else f"it wants a key: set {KEY_VARIABLE}"
            )
            return Unavailable(f"{self.url}: {advice} (status {status})")
        if status in (404, 405):
            return Unavailable(
                f"{self.url}: no model {self.model} there, or the address lacks its /v1: {said}"
            )
        if status == 429:
            return Unavailable(f"{self.url}: still over its limit after {RETRIES + 1} tries: {said}")
        reason = said.replace(self.model, "").lower()
        if re.search(r"\b(image|vision|multi-?modal|mmproj)", reason) and "policy" not in reason:
            return Unavailable(
                f"{self.url}: {self.model} takes no pictures, or not several at once; "
                f"give --endpoint-model a vision model. It said: {said}"
            )
        return DvcError(f"{self.url}: the request failed: {said}")

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 6 else text
