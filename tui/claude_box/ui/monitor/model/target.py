"""The host that the allow and deny keys act on, and what each key does to it."""

import contextlib
from collections.abc import Iterable
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from claude_box.folders import Folders
from claude_box.frozen import Frozen
from claude_box.policy.hosts import canonical_host, join_host_port, parse_rule
from claude_box.policy.verdict import Question, Verdict
from claude_box.store.record import Record, State
from claude_box.text import tilde

if TYPE_CHECKING:  # The launcher's first frame needs this module, and no event log.
    from claude_box.ui.monitor.model.traffic import HostTraffic


class Choice(StrEnum):
    ONCE = "once"
    SESSION = "session"
    READ = "read only"
    KEEP = "keep"
    DENY = "deny"


KEYS = {"y": Choice.ONCE, "a": Choice.SESSION, "r": Choice.READ, "A": Choice.KEEP, "x": Choice.DENY}


class Target(Frozen):
    record: Record = field(compare=False)
    session: str
    rule: str
    """One host and one port, and for a held request perhaps a method and a path."""
    question: Question | None = field(compare=False)

    @classmethod
    def all_held(cls, records: Iterable[Record]) -> "list[Target]":
        """Each host that a session is held on, the one with the least time left first."""
        held = [(each, question) for each in records for question in each.questions]
        held.sort(key=lambda pair: (pair[1].deadline, pair[1].connection))
        targets = (
            cls(record, record.id, question.rule or question.subject, question)
            for record, question in held
            if record.state is State.RUNNING
        )
        return list(dict.fromkeys(targets))

    @classmethod
    def selected(cls, record: Record, host: "HostTraffic") -> "Target | None":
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
            asked = self.question
            reads = asked and asked.can_read and asked.method in (None, "GET", "HEAD")
            return tuple(each for each in Choice if reads or each is not Choice.READ)
        return (Choice.KEEP,) if self.record.profile else ()

    def meaning(self, choice: Choice) -> str:
        """The word beside the key. It names where a rule would be saved."""
        from claude_box.config.allowing import allow_target  # The first frame does without YAML.

        return allow_target(self.record.profile) if choice is Choice.KEEP else choice

    def carry_out(self, choice: Choice, folders: Folders) -> str:
        """Blocks, and says what was done. Raises ClaudeBoxError."""
        from claude_box.config.allowing import keep_allow
        from claude_box.control import client

        record, rule = self.record, self.rule
        if choice is Choice.DENY:
            client.deny(record, rule)
            return f"Denied {rule} in {record.name}"
        if choice is Choice.READ and self.question:
            rule = f"GET {join_host_port(self.question.host, self.question.port)}"
        if record.state is State.RUNNING:
            client.allow(record, rule, once=choice is Choice.ONCE)
        if choice is Choice.KEEP:
            file = keep_allow(folders, record.profile, Path(record.workspace), rule)
            return f"Saved {rule} for {self.meaning(choice)}, in {tilde(file)}"
        return f"Allowed {rule} {'once ' if choice is Choice.ONCE else ''}in {record.name}"


def has_user_allowed(record: Record, host: "HostTraffic") -> bool:
    """Whether the user's last word on the host in this session lets all of it through."""
    allowed = False
    for each in record.rules:
        with contextlib.suppress(ValueError):
            rule = parse_rule(each.rule)
            if each.verdict is Verdict.DENY and rule.denies(host.name, host.port):
                if each.at_launch:
                    return False
                allowed = False
            elif each.verdict is Verdict.ALLOW and not (each.at_launch or each.once):
                allowed |= not rule.is_narrow and rule.allows(host.name, host.port)
    return allowed
