"""One connection or request on its way through the gateway."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from claude_box.gateway.failures import Refused
from claude_box.policy.hosts import RequestLine
from claude_box.policy.verdict import Decision

_LOGGED_PATH = 512


@dataclass(eq=False, slots=True)
class Flow:
    """One connection or request that passes through the gateway."""

    number: int
    via: str
    host: str
    port: int
    method: str | None
    task: asyncio.Task[object]
    before_send: Callable[[], None]
    started: float = field(default_factory=time.monotonic)

    request: RequestLine | None = None
    """None for a connection whose requests the gateway does not see."""
    is_tunnel: bool = False
    """It could be inspected, if a rule came to demand that."""
    inspected: bool = False
    """Its requests are judged one by one, and logged with their paths."""

    aliases: tuple[str, ...] = ()
    """Other names that a deny rule can match: its addresses and its TLS server name."""
    model_only: bool = False
    """It leads to the model API and no further, so the floor leaves it open."""
    asked: bool = False
    allowed: bool = False
    cut_by: Decision | None = None

    address: str | None = None
    status: int | None = None
    sent: int = 0
    received: int = 0
    notes: tuple[str, ...] = ()
    """What was done to it, for the log."""

    @property
    def path(self) -> str | None:
        """The path as it is logged and shown."""
        if not (self.inspected and self.request):
            return None
        text = self.request.path.text
        return text if len(text) <= _LOGGED_PATH else text[:_LOGGED_PATH] + "..."

    def check_before_send(self) -> None:
        """Raise Refused if the flow is cut. Call it between reading from the box and sending.

        A process that opens a labelled file has queued that fact before `open` returns, so
        before it can send a byte of it. `before_send` collects such facts and may cut this.
        """
        self.before_send()
        if self.cut_by:
            raise Refused(self.cut_by)

    def cut(self, decision: Decision) -> None:
        """End the flow: nothing more is sent, and its task is woken to close its sockets."""
        if self.cut_by is None:
            self.cut_by = decision
            if self.task is not asyncio.current_task():
                self.task.cancel()
