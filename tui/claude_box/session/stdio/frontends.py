"""Connects a box to its user: through this process's streams, an output file, or a pty."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from claude_box.agents.interface import Workload
from claude_box.engines.interface import Stdio
from claude_box.policy.plan import Plan
from claude_box.policy.verdict import Answer, Question
from claude_box.session.stdio.stderr_writer import StderrWriter
from claude_box.session.stdio.streams import Streams
from claude_box.store.record import Record

if TYPE_CHECKING:
    from claude_box.session.console.console import Console


class Frontend(Protocol):
    @property
    def stdio(self) -> Stdio: ...

    @property
    def console(self) -> "Console | None": ...

    def start(self) -> None: ...

    def tell(self, text: str) -> None: ...

    def ask(self, questions: tuple[Question, ...]) -> None: ...

    async def finish(self, status: int, summary: Sequence[str]) -> int:
        """Deliver the last of the output. Returns the status, which is not 0 if any was lost."""


def take_frontend(
    plan: Plan,
    workload: Workload,
    record: Record,
    detached: bool,
    answer: Callable[[int, Answer], None],
) -> Frontend:
    if plan.terminal:
        return _AtTerminal(answer)
    if detached:
        return _Headless(Streams.kept_in(record.output), record.id)
    # An agent would wait for the end of input that the user does not mean to type.
    idle_keyboard = workload.has_prompt and os.isatty(0)
    return _Headless(Streams.passed_through(with_input=not idle_keyboard), record.id)


class _Headless:
    console = None

    def __init__(self, streams: Streams, session: str) -> None:
        self.stdio = streams.stdio
        self._streams, self._session = streams, session
        self._stderr = StderrWriter()
        self._asked: set[int] = set()

    def start(self) -> None:
        self._streams.start()

    def tell(self, text: str) -> None:
        self._stderr.say(text)

    def ask(self, questions: tuple[Question, ...]) -> None:
        for question in questions:
            if question.connection not in self._asked:
                command = f"claude-box allow {self._session} {question.argument}"
                self.tell(f"a connection is held. To let it through: {command}")
        self._asked = {question.connection for question in questions}

    async def finish(self, status: int, summary: Sequence[str]) -> int:
        while not self._streams.is_delivered(0.05):
            await asyncio.sleep(0)  # A slow reader does not keep `stop` from being answered.
        if lost := self._streams.failure:
            problem = f"some of the command's output could not be written: {lost.strerror}"
            summary = (problem, *summary)
        await self._stderr.finish(*summary)
        return status or (1 if lost else 0)


class _AtTerminal:
    def __init__(self, answer: Callable[[int, Answer], None]) -> None:
        from claude_box.session.console.console import Console

        size = (int(os.environ.get("COLUMNS", 80)), int(os.environ.get("LINES", 24)))
        self.console = Console(size, answer)
        self.stdio = Stdio(*(self.console.slave,) * 3, terminal=True)

    def start(self) -> None:
        self.console.start()

    def tell(self, text: str) -> None:
        self.console.notify(text)

    def ask(self, questions: tuple[Question, ...]) -> None:
        self.console.show_questions(questions)

    async def finish(self, status: int, summary: Sequence[str]) -> int:
        await self.console.finish(status, summary)
        return status
