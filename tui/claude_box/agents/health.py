"""One line of `doctor`'s report. An agent adds its own lines to those about the machine."""

from dataclasses import dataclass
from enum import StrEnum


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class HealthCheck:
    name: str
    health: Health
    reason: str
    fix: tuple[str, ...] = ()
