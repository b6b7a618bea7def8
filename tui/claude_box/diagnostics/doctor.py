"""Checks this machine for `doctor`: its engines, the agent, a trial box and its limits."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.health import Health, HealthCheck
from claude_box.agents.installed import installed_agents
from claude_box.agents.table import load_agent
from claude_box.diagnostics.verification import verify
from claude_box.engines.choice import survey_engines
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host.programs import find_program
from claude_box.host.systemd import ends_at_logout
from claude_box.launch.blueprint import prepare
from claude_box.launch.planning import make_plan
from claude_box.policy.plan import Plan
from claude_box.policy.profile import AgentName, Profile
from claude_box.policy.request import Request
from claude_box.session.changes import storage
from claude_box.store.folder_lock import delete_folder
from claude_box.text import counted

_LIMIT_FIX = (
    "Limits need a cgroup: a systemd login session on cgroup v2, or root.",
    "To do without the warning, set the limit to none in your default profile.",
)
_AS_ROOT = (
    "The box is root for file access: it can read every file in /usr and in its mounts whatever",
    "the mode, and what it writes belongs to root, a setuid program included. A flaw in the",
    "kernel's isolation would give it root. Run claude-box as an ordinary user.",
)


def check_machine(
    folders: Folders, environ: Mapping[str, str], agent: AgentName | None = None
) -> Iterator[HealthCheck]:
    """Check this machine, with the default profile and an empty workspace."""
    engines = survey_engines()
    lacking = Health.WARNING if any(not engine.problem for engine in engines) else Health.FAILED
    for engine in engines:
        if engine.problem:
            yield HealthCheck(engine.name, lacking, engine.problem)
        else:
            yield HealthCheck(engine.name, Health.OK, f"version {engine.version}")
    with tempfile.TemporaryDirectory(prefix="claude-box-doctor-") as workspace:
        try:
            request = Request(overrides=Profile(workspace=Path(workspace), agent=agent))
            plan = make_plan(request, folders, environ, terminal=False)
            yield from load_agent(plan.agent).health_checks(plan, folders, environ)
            if others := [name for name in installed_agents() if name is not plan.agent]:
                reason = f"{', '.join(others)}; check one with: claude-box doctor --agent NAME"
                yield HealthCheck("other-agents", Health.OK, reason)
            if lacking is Health.WARNING:
                yield from _trial_box(plan, folders, environ)
        except ClaudeBoxError as error:
            yield HealthCheck("box", Health.FAILED, error.lines[0], error.lines[1:])
    yield _snapshots(folders)
    if ends_at_logout(os.getpid(), ()):
        fix = ("To keep them: loginctl enable-linger",)
        yield HealthCheck("logout", Health.WARNING, "sessions end when you log out", fix)
    if os.getuid() == 0:
        yield HealthCheck("root", Health.WARNING, "running as root weakens the box", _AS_ROOT)


def _snapshots(folders: Folders) -> HealthCheck:
    used = [store for store in storage.stores(folders) if store.sessions()]
    sessions = counted(sum(len(store.sessions()) for store in used), "session")
    mebibytes = sum(store.size() for store in storage.stores(folders)) / (1 << 20)
    reason = f"{mebibytes:,.1f} MiB, for {sessions} in {counted(len(used), 'workspace')}"
    if find_program("git", ()) is None:
        fix = ("Install git: `diff`, `undo` and `apply` need it.",)
        return HealthCheck("snapshots", Health.WARNING, reason, fix)
    return HealthCheck("snapshots", Health.OK, reason)


def _trial_box(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Iterator[HealthCheck]:
    try:
        result = verify(prepare(plan, folders, environ))
    finally:  # The workspace is temporary, so its state and cache would be left for ever.
        delete_folder(folders.workspace_state(plan.identity))
        delete_folder(folders.workspace_cache(plan.identity))
    if result.ok:
        yield HealthCheck("box", Health.OK, "a trial box matches its plan")
    else:
        fix = ("`claude-box verify` shows how.",)
        yield HealthCheck("box", Health.FAILED, "a trial box differs from its plan", fix)
    for check in result.checks:
        if check.name.endswith("-limit"):
            yield HealthCheck(check.name, Health.OK, check.reason)
    for warning in result.warnings:
        advice = _LIMIT_FIX if warning.name.endswith("-limit") else ()
        yield HealthCheck(warning.name, Health.WARNING, warning.reason, advice)
