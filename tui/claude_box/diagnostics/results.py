"""What `verify` measured."""

from dataclasses import dataclass

from claude_box.engines.interface import Shortfall


@dataclass(frozen=True)
class MountResult:
    target: str
    writable: bool
    ok: bool


@dataclass(frozen=True)
class SecretResult:
    path: str
    readable: bool
    """The box sees the real content."""
    ok: bool
    treatment: str


@dataclass(frozen=True)
class Check:
    """Whether one promise about the box held when it was tried."""

    name: str
    ok: bool
    reason: str
    """What was tried."""


@dataclass(frozen=True)
class Verification:
    mounts: tuple[MountResult, ...]
    secrets: tuple[SecretResult, ...]
    checks: tuple[Check, ...]
    warnings: tuple[Shortfall, ...]
    """What this host or engine cannot enforce. A launch warns of it and goes ahead."""

    @property
    def ok(self) -> bool:
        return all(
            (
                *(mount.ok for mount in self.mounts),
                *(secret.ok for secret in self.secrets),
                *(check.ok for check in self.checks),
            )
        )
