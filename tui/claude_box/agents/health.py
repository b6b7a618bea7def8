"""One line of `doctor`'s report. An agent adds its own lines to those about the machine."""

from dataclasses import dataclass
from enum import StrEnum


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class HealthCheck:
    """The result of one check, and what to do if it failed."""

    name: str
    health: Health
    reason: str
    fix: tuple[str, ...] = ()
