"""The workload of `--exec` and `--shell`: a plain command, in a box that is ready for the agent."""

from typing import TYPE_CHECKING

from claude_box.agents.interface import StartRefresh, Workload
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import File, Grant

if TYPE_CHECKING:
    from claude_box.gateway.broker import Upstream


class CommandWorkload(Workload):
    """Gets all that `installed` would, since the command may start the agent itself."""

    def __init__(self, kind: str, words: tuple[str, ...], installed: Workload) -> None:
        self._words, self._installed = words, installed
        self.agent, self.kind = installed.agent, kind
        self.memory = installed.memory
        if self.agent.is_started_by(words[-1]):
            self.kind, self.suspends_client = installed.kind, installed.suspends_client

    def require(self) -> None:
        """A command runs even if the agent is not installed or has no credential."""

    def grants(self) -> tuple[Grant, ...]:
        return self._installed.grants()

    def command(self, briefing: str) -> tuple[str, ...]:
        return self._words

    def briefing_files(self, briefing: str) -> tuple[File, ...]:
        return self._installed.briefing_files(briefing)

    @property
    def upstream(self) -> "Upstream | None":
        return self._installed.upstream

    @property
    def direct(self) -> tuple[HostRule, ...]:
        return self._installed.direct

    async def start(self, emit: Emit, start_refresh: StartRefresh) -> None:
        await self._installed.start(emit, start_refresh)

    async def close(self) -> None:
        await self._installed.close()
