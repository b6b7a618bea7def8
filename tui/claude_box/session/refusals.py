"""Keeps the connections that failed since the agent's last tool call, to tell it why.

Its programs mostly cannot: over HTTPS they see a bare 403, and without a proxy a reset.
"""

from claude_box.gateway.remedies import remedy
from claude_box.policy.egress import AGENT_STARTUP
from claude_box.policy.events import Event, Kind
from claude_box.policy.hosts import join_host_port
from claude_box.policy.verdict import Verdict
from claude_box.text import plain

MOST_TOLD = 8

_NOT_THE_PROGRAMS = ("broker", "publish")
"""The broker words its own refusals, and a published port's client is on the host."""


class Refusals:
    def __init__(self, session: str) -> None:
        self._session = session
        self._lines: dict[str, str] = {}
        self._has_more = False

    def see(self, event: Event) -> None:
        if event.host is None or event.via in _NOT_THE_PROGRAMS or event.rule == AGENT_STARTUP.rule:
            return
        target = join_host_port(event.host, event.port) if event.port else event.host
        if event.kind is Kind.EGRESS and event.verdict is Verdict.ALLOW:
            self._lines.pop(target, None)
        elif event.kind is Kind.EGRESS and event.verdict is Verdict.DENY and event.rule != "ended":
            request = event.method, event.path
            advice = remedy(event.rule or "", event.host, event.port, self._session, *request)
            why = f"by rule {event.rule}: {event.reason}"
            self._keep(target, f"{target} was refused {why}. {advice}")
        elif event.kind is Kind.EGRESS_END and event.reason and not (event.address or event.rule):
            self._keep(target, f"{target} is allowed, but {event.reason}.")

    def take(self) -> str:
        """Return what the agent has not been told yet. It is empty if nothing failed."""
        lines = [f"- {plain(line)}" for line in self._lines.values()]
        if self._has_more:
            lines.append(f"- There were more. The user can run: claude-box logs {self._session}")
        self._lines, self._has_more = {}, False
        if not lines:
            return ""
        return "\n".join(
            (
                "claude-box: these network connections from the box failed.",
                *lines,
                "If your task needs one, tell the user. Do not look for a way round a refusal.",
            )
        )

    def _keep(self, target: str, line: str) -> None:
        if target in self._lines or len(self._lines) < MOST_TOLD:
            self._lines[target] = line
        else:
            self._has_more = True
