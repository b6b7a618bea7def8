"""Claude Code's auto memory, which is off unless a profile turns it on.

It carries one session's words into the prompt of every later one, so it is kept for one workspace,
and `session/memory_taint.py` carries the writer's taint with it.
"""

from pathlib import Path

from claude_box.agents.claude.config.documents import Document
from claude_box.folders import Folders
from claude_box.policy.layout import Bind, Grant
from claude_box.policy.plan import Plan

SETTING = "autoMemoryEnabled"


def has_memory(plan: Plan) -> bool:
    return plan.claude.settings.get(SETTING) is True


def memory_folder(plan: Plan, folders: Folders) -> Path | None:
    return folders.workspace_state(plan.identity) / "memory" if has_memory(plan) else None


def _target(plan: Plan) -> str:
    return f"{plan.home}/.claude/memory"


def memory_settings(plan: Plan) -> Document:
    """Return what is enforced, so that no project can turn memory on or move it."""
    return {SETTING: has_memory(plan), "autoMemoryDirectory": _target(plan)}


def memory_grant(plan: Plan, folders: Folders) -> Grant:
    if (kept := memory_folder(plan, folders)) is None:
        return Grant("claude-memory")
    summary = "this workspace's auto memory, writable; it reaches later sessions, with its taint"
    return Grant("claude-memory", summary, (Bind(kept, _target(plan), True),), folders=(kept,))
