"""The host that the allow and deny keys act on, and what each key does to it."""

from dataclasses import dataclass, field
from enum import StrEnum

from claude_box.config.profiles import Profiles
from claude_box.control import client
from claude_box.folders import Folders
from claude_box.policy.hosts import canonical_host, join_host_port
from claude_box.policy.verdict import Question
from claude_box.store.record import Record, State
from claude_box.text import tilde
from claude_box.ui.monitor.model.traffic import HostTraffic


class Choice(StrEnum):
    ONCE = "once"
    SESSION = "session"
    PROFILE = "profile"
    DENY = "deny"


@dataclass(frozen=True)
class Target:
    record: Record = field(compare=False)
    session: str
    rule: str
    """Exactly one host and one port."""
    question: Question | None = field(compare=False)

    @classmethod
    def held(cls, record: Record) -> "Target | None":
        """The connection that has waited longest."""
        if not record.questions or record.state is not State.RUNNING:
            return None
        first = min(record.questions, key=lambda question: question.connection)
        return cls(record, record.id, join_host_port(first.host, first.port), first)

    @classmethod
    def selected(cls, record: Record, host: HostTraffic) -> "Target | None":
        """None if no host rule applies. The box chose the name, and `*.com` must not be a rule."""
        try:
            if not (host.ruled and host.port and canonical_host(host.name) == host.name):
                return None
        except ValueError:
            return None
        asked = (
            each for each in record.questions if (each.host, each.port) == (host.name, host.port)
        )
        return cls(record, record.id, host.destination, next(asked, None))

    @property
    def choices(self) -> tuple[Choice, ...]:
        if self.record.state is State.RUNNING:
            return tuple(Choice)
        return (Choice.PROFILE,) if self.record.profile else ()

    def carry_out(self, choice: Choice, folders: Folders) -> str:
        """Blocks, and says what was done. Raises ClaudeBoxError."""
        record, rule = self.record, self.rule
        if choice is Choice.DENY:
            client.deny(record, rule)
            return f"Denied {rule} in {record.name}"
        if record.state is State.RUNNING:
            client.allow(record, rule, once=choice is Choice.ONCE)
        if choice is Choice.PROFILE:
            return f"Saved {rule} to {tilde(Profiles(folders).add_allow(record.profile, rule))}"
        return f"Allowed {rule} {'once ' if choice is Choice.ONCE else ''}in {record.name}"
