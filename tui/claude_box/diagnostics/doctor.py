"""`doctor`'s examination of this machine: engines, Claude Code, credential and limits."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from claude_box.agents.claude.binary import missing_binary
from claude_box.agents.claude.hooks import version_notes
from claude_box.agents.claude.workload import Agent
from claude_box.diagnostics.verification import verify
from claude_box.engines.choice import survey_engines
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host.systemd import ends_at_logout
from claude_box.launch.blueprint import prepare
from claude_box.launch.planning import make_plan
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.store.claim import delete_folder
from claude_box.text import tilde

_LIMIT_FIX = (
    "Limits need a cgroup: a systemd login session on cgroup v2, or root.",
    "To do without the warning, set the limit to none in your default profile.",
)
_AS_ROOT = (
    "The box is root for file access: it can read every file in /usr and in its mounts whatever",
    "the mode, and what it writes belongs to root, a setuid program included. A flaw in the",
    "kernel's isolation would give it root. Run claude-box as an ordinary user.",
)


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Observation:
    name: str
    health: Health
    reason: str
    fix: tuple[str, ...] = ()


def examine(folders: Folders, environ: Mapping[str, str]) -> Iterator[Observation]:
    """Check this machine, with the default profile and an empty workspace."""
    engines = survey_engines()
    lacking = Health.WARNING if any(not engine.problem for engine in engines) else Health.FAILED
    for engine in engines:
        if engine.problem:
            yield Observation(engine.name, lacking, engine.problem)
        else:
            yield Observation(engine.name, Health.OK, f"version {engine.version}")
    with tempfile.TemporaryDirectory(prefix="claude-box-doctor-") as workspace:
        try:
            request = Request(overrides=Profile(workspace=Path(workspace)))
            plan = make_plan(request, folders, environ, terminal=False)
            yield from _claude(Agent(replace(plan, command=None), folders, environ))
            if lacking is Health.WARNING:
                yield from _box(plan, folders, environ)
        except ClaudeBoxError as error:
            yield Observation("box", Health.FAILED, error.lines[0], error.lines[1:])
    if ends_at_logout(os.getpid(), ()):
        fix = ("To keep them: loginctl enable-linger",)
        yield Observation("logout", Health.WARNING, "sessions end when you log out", fix)
    if os.getuid() == 0:
        yield Observation("root", Health.WARNING, "running as root weakens the box", _AS_ROOT)


def _claude(agent: Agent) -> Iterator[Observation]:
    if agent.binary is None:
        reason, *fix = missing_binary(())
        yield Observation("claude-code", Health.FAILED, reason, tuple(fix))
    else:
        version = agent.version()
        found = f"version {'.'.join(map(str, version or ('unknown',)))}, {tilde(agent.binary)}"
        if notes := version_notes(version):
            yield Observation("claude-code", Health.WARNING, found, (*notes, "Run: claude update"))
        else:
            yield Observation("claude-code", Health.OK, found)
    try:
        agent.require_access()
        yield Observation("credential", Health.OK, str(agent.credential_source))
    except ClaudeBoxError as error:
        yield Observation("credential", Health.FAILED, error.lines[0], error.lines[1:])
    if left_out := agent.left_out():
        reason = f"left out of a box: {', '.join(left_out)}"
        yield Observation("claude-config", Health.OK, reason)


def _box(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Iterator[Observation]:
    try:
        result = verify(prepare(plan, folders, environ))
    finally:  # Nothing else would ever remove what is kept for a workspace.
        delete_folder(folders.workspace_state(plan.identity))
        delete_folder(folders.workspace_cache(plan.identity))
    if result.ok:
        yield Observation("box", Health.OK, "a trial box matches its plan")
    else:
        fix = ("`claude-box verify` shows how.",)
        yield Observation("box", Health.FAILED, "a trial box differs from its plan", fix)
    for check in result.checks:
        if check.name.endswith("-limit"):
            yield Observation(check.name, Health.OK, check.reason)
    for warning in result.warnings:
        advice = _LIMIT_FIX if warning.name.endswith("-limit") else ()
        yield Observation(warning.name, Health.WARNING, warning.reason, advice)
