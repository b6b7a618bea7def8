"""One line of `doctor`'s report. An agent adds its own lines to those about the machine."""

from enum import StrEnum

from claude_box.frozen import Frozen


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class HealthCheck(Frozen):
    """The result of one check, and what to do if it failed."""

    name: str
    health: Health
    reason: str
    fix: tuple[str, ...] = ()
