"""From a command's options to its workflow."""

import argparse
import inspect
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def call(workflow: Callable[..., T], args: argparse.Namespace) -> T:
    """Give each of the workflow's parameters the option of the same name."""
    return workflow(**{name: getattr(args, name) for name in inspect.signature(workflow).parameters})
