"""Starts asyncio tasks whose failure cannot go unnoticed."""

import asyncio
from collections.abc import Coroutine
from typing import Any


def start_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task that nobody awaits, and pass its error to the loop's exception handler.

    asyncio itself reports such an error only when the task is garbage-collected. In a session the
    handler ends the box, as it does for an error in a callback.
    """
    task = asyncio.create_task(work)
    task.add_done_callback(_report_error)
    return task


def _report_error(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        context = {"message": "a background task failed", "exception": error, "task": task}
        task.get_loop().call_exception_handler(context)
