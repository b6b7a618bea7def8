"""Tries a launch again if the host replaced a guarded file while the box was being made."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from claude_box.errors import BoxError
from claude_box.guards.guard import ChangedDuringLaunch
from claude_box.launch.blueprint import Blueprint, prepare

ATTEMPTS = 10
_LONGEST_DELAY = 0.25

_Result = TypeVar("_Result")


def with_retries(blueprint: Blueprint, attempt: Callable[[Blueprint], _Result]) -> _Result:
    """Call `attempt`, and after ChangedDuringLaunch call it again with a fresh blueprint."""
    for _ in range(ATTEMPTS - 1):
        try:
            return attempt(blueprint)
        except ChangedDuringLaunch:
            # The delay is random, so that attempts do not keep in step with a periodic writer.
            time.sleep(_LONGEST_DELAY * os.urandom(1)[0] / 255)
        blueprint = prepare(blueprint.plan, blueprint.folders, blueprint.environ)
    try:
        return attempt(blueprint)
    except ChangedDuringLaunch as error:
        raise BoxError(
            error.lines[0],
            f"That happened in all {ATTEMPTS} attempts, so nothing was run.",
            "Stop the program that keeps replacing it, and launch again.",
        ) from error
