"""The calls that a client of the control socket can make on a supervisor."""

from contextlib import AbstractContextManager
from typing import Protocol

from claude_box.engines.interface import Process, Stdio
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Answer
from claude_box.session.host_rules import HostRules


class Handlers(Protocol):
    """Each method may raise ClaudeBoxError, which the client shows."""

    rules: HostRules

    @property
    def suspends_client(self) -> bool:
        """Whether Ctrl-Z suspends the attached client, and is kept from the box."""

    def stop(self) -> None:
        """Signal the command, and kill the box if it runs on. Returns at once."""

    def rename(self, label: str) -> None: ...

    async def prompt(self, text: str) -> None:
        """Type a prompt to the agent, and return when it has taken it."""

    def untaint(self) -> tuple[Taint, ...]:
        """Clear the possible taint, and return what was cleared."""

    def answer(self, connection: int, answer: Answer) -> None: ...

    def room_for_exec(self) -> AbstractContextManager[None]:
        """Set aside the file descriptors of one `exec`, for the block."""

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process: ...
