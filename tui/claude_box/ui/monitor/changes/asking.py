"""Runs an undo, an apply or the like in a thread, and puts its question to the user."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from claude_box.errors import ClaudeBoxError
from claude_box.session import actions
from claude_box.session.changes.reviews import StillWriting
from claude_box.text import plain
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Busy, Confirm, Notice
from claude_box.ui.latest import outcome


class Question(NamedTuple):
    title: str
    lines: Sequence[str]
    verb: str


class Result(NamedTuple):
    said: str
    details: Sequence[str] = ()
    """With any, it is shown in a dialog and not in a toast."""


Operation = Callable[[Callable[[Question], bool]], Result | None]
"""Is given a way to ask, which it uses at most once. Blocks, and returns None after a no."""


async def run_asking(app: BaseApp, busy: Busy, failure: str, operation: Operation) -> None:
    """Closes `busy`, which the caller has opened so that no key typed ahead reaches the monitor."""
    result = await _attempt(app, busy, operation)
    while isinstance(result, StillWriting):
        result = await _after_stopping(app, busy, result, operation)
    await busy.dismiss()
    if isinstance(result, ClaudeBoxError):
        app.push_screen(Notice(failure, *result.lines))
    elif result and result.details:
        app.push_screen(Notice(result.said, *result.details))
    elif result:
        app.notify(plain(result.said), markup=False)


async def _after_stopping(
    app: BaseApp, busy: Busy, refusal: StillWriting, operation: Operation
) -> Result | ClaudeBoxError | None:
    """Offers to stop the session that is in the way, and then tries again."""
    writer = refusal.writer
    lines = (
        f"The {refusal.lines[0]}.",
        writer.title or "",
        "",
        "Everything in its box ends. Its log and conversation are kept. "
        "No file changes until you have seen the list and agreed.",
    )
    if not await app.push_screen_wait(Confirm(f"Stop {writer.name} first?", *lines, verb="Stop")):
        return None
    busy.say(f"Stopping {writer.name}…")
    ((_, error),) = await asyncio.to_thread(list, actions.stop([writer], app.folders))
    return error or await _attempt(app, busy, operation)


async def _attempt(
    app: BaseApp, busy: Busy, operation: Operation
) -> Result | ClaudeBoxError | None:
    """One thread proposes and carries out, so what is done is exactly what was shown.

    If the app quits, the answer is no, and work that has begun is finished.
    """
    question: Future[Question] = Future()
    answer: Future[bool] = Future()

    def ask(asked: Question) -> bool:
        question.set_result(asked)
        return answer.result()

    asked = asyncio.wrap_future(question)
    work = asyncio.get_running_loop().run_in_executor(None, outcome, partial(operation, ask))
    is_yes = False
    try:
        await asyncio.wait((asked, work), return_when=asyncio.FIRST_COMPLETED)
        if asked.done():
            title, lines, verb = asked.result()
            is_yes = bool(await app.push_screen_wait(Confirm(title, *lines, verb=verb)))
    finally:
        answer.set_result(is_yes)
    busy.say("Working…" if is_yes else "")
    return await work
