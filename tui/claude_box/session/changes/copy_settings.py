"""Keeps the part of a `--copy` session's plan that `apply` needs after the session has ended."""

from pathlib import Path
from typing import NamedTuple

from claude_box.changes import store
from claude_box.policy.plan import Plan
from claude_box.policy.profile import EngineName, PathRule, Secrets
from claude_box.store.sessions import COPY_FILE


class CopySettings(NamedTuple):
    tree: Path
    """The copy."""
    paths: tuple[PathRule, ...] = ()
    secrets: Secrets = Secrets.HIDE
    spelled: Path | None = None
    engine: EngineName = EngineName.AUTO
    image: str | None = None
    selinux_label: bool = True
    find_toolchains: bool = True
    toolchains: tuple[Path, ...] = ()


def save(session_folder: Path, plan: Plan) -> None:
    """Stores the settings, unless the session works in place. Raises OSError."""
    if plan.mounts and plan.workspace.copy:
        settings = CopySettings(
            plan.workspace.copy,
            plan.paths,
            plan.secrets,
            plan.workspace.spelled,
            plan.engine,
            plan.image,
            plan.selinux_label,
            plan.find_toolchains,
            plan.toolchains,
        )
        store.save(session_folder / COPY_FILE, settings, sync=True)


def load(session_folder: Path) -> CopySettings | None:
    return store.load(session_folder / COPY_FILE, CopySettings)
