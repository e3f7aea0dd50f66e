"""A bounded cache for work that is done once a word."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Memo(dict[str, T]):
    """Remembers a function's answers, and forgets them all when full. Hits cost half those of `lru_cache`."""

    LIMIT = 1 << 17

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, key: str) -> T:
        if len(self) >= self.LIMIT:
            self.clear()
        value = self[key] = self._function(key)
        return value
