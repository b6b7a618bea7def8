"""Remembers what one set of rules says of each destination, since a box comes back to a few."""

import functools
from typing import NamedTuple

from claude_box.policy.egress import Egress
from claude_box.policy.verdict import Decision

_DESTINATIONS = 256


class Ruling(NamedTuple):
    decision: Decision
    """On a connection, whatever requests it carries."""
    is_inspected: bool


class RuleCache:
    """Rules are immutable, so any change makes a new `Egress`, and that starts afresh."""

    def __init__(self) -> None:
        self._egress: Egress | None = None
        self._ruling = functools.lru_cache(_DESTINATIONS)(self._work_out)

    def ruling(self, egress: Egress, host: str, port: int) -> Ruling:
        if egress is not self._egress:
            self._egress = egress
            self._ruling.cache_clear()
        return self._ruling(host, port)

    def _work_out(self, host: str, port: int) -> Ruling:
        assert self._egress is not None
        return Ruling(self._egress.decide(host, port), self._egress.inspects(host, port))
