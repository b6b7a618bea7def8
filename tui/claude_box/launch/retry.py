"""Tries a launch again: after a race with the host, or once the user supplies what it lacked."""

import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, cast

from claude_box.agents.errors import NoCredential
from claude_box.engines.choice import ImageMissing
from claude_box.errors import BoxError
from claude_box.guards.guard import ChangedDuringLaunch
from claude_box.launch.blueprint import Blueprint, prepare

ATTEMPTS = 10
_LONGEST_DELAY = 0.25

_Result = TypeVar("_Result")


async def with_offers(
    attempt: Callable[[], Awaitable[_Result]],
    *,
    build: Callable[[ImageMissing], Awaitable[bool]],
    log_in: Callable[[NoCredential], Awaitable[bool]],
) -> _Result:
    """Call `attempt`, and again after each offer that supplies a missing image or credential.

    An offer asks the user, does the work, and returns whether it is done. If it is not, the
    attempt's error is raised.
    """
    while True:
        try:
            return await attempt()
        except ImageMissing as error:
            if not await build(error):
                raise
        except NoCredential as error:
            if not await log_in(error):
                raise


def with_blocking_offers(
    attempt: Callable[[], _Result],
    *,
    build: Callable[[ImageMissing], bool],
    log_in: Callable[[NoCredential], bool],
) -> _Result:
    """Run `with_offers` on plain functions, with no event loop: a supervisor starts its own."""

    async def call(function: Callable[..., Any], *arguments: object) -> Any:
        return function(*arguments)

    steps = with_offers(
        partial(call, attempt), build=partial(call, build), log_in=partial(call, log_in)
    )
    try:
        steps.send(None)  # Nothing in it suspends, so this runs it to its end.
    except StopIteration as end:
        return cast(_Result, end.value)
    raise AssertionError("a blocking step suspended")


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
