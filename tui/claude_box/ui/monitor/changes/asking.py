"""Runs an undo, an apply or the like in a thread, and puts its question to the user."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from textual.app import App

from claude_box.errors import ClaudeBoxError
from claude_box.text import plain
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


async def run_asking(app: App[None], busy: Busy, failure: str, operation: Operation) -> None:
    """Closes `busy`, which the caller has opened so that no key typed ahead reaches the monitor.

    One thread proposes and carries out, so what is done is exactly what was shown. If the app
    quits, the answer is no, and work that has begun is finished.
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
    result = await work
    await busy.dismiss()
    if isinstance(result, ClaudeBoxError):
        app.push_screen(Notice(failure, *result.lines))
    elif result and result.details:
        app.push_screen(Notice(result.said, *result.details))
    elif result:
        app.notify(plain(result.said), markup=False)
