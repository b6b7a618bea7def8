"""Finds the agents that already work in place in a folder that a new one is about to write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from claude_box.agents.table import agent_flags, load_agent
from claude_box.folders import Folders
from claude_box.launch.placing import placed
from claude_box.policy.layout import is_within
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import Snapshot, WorkspaceMode
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from claude_box.text import tilde


def agents_in_place(plan: Plan, folders: Folders) -> list[Record]:
    """Returns the running agents with which the plan's agent would share its workspace."""
    if plan.runs is not Runs.AGENT or plan.copies or not plan.workspace.writable:
        return []
    return [
        record
        for record in Store(folders).running()
        if record.runs_agent and _writes_in(record, str(plan.workspace.source), folders)
    ]


def warning(plan: Plan, others: Sequence[Record]) -> str:
    names = ", ".join(record.name for record in others)
    who = f"the agent {names} is" if len(others) == 1 else f"the agents {names} are"
    return (
        f"{who} already working in {tilde(plan.workspace.source)}: agents in one folder overwrite "
        "each other's files and switch each other's branch"
    )


def already_open(plan: Plan, folders: Folders) -> str | None:
    """Returns a warning if the plan goes on with a conversation that a running session has."""
    if plan.runs is not Runs.AGENT:
        return None
    running = [
        record
        for record in Store(folders).running()
        if record.conversation and record.workspace == str(plan.identity)
    ]
    agent = load_agent(plan.agent)
    resumption = agent.resumption(plan) if running else None
    if resumption is None or resumption.forks:
        return None
    conversation = resumption.pick(agent.conversations(folders, plan.identity))
    for record in running:
        if record.conversation == conversation:
            ways = [f"`claude-box attach {record.id}` joins it"] * record.terminal
            if agent_flags(plan.agent).has("--fork-session"):
                ways.append("--fork-session starts from a copy of it")
            return (
                f"that conversation is open in the running session {record.name}, and two agents "
                f"would both write to it; {', and '.join(ways)}"
            ).removesuffix("; ")
    return None


def with_a_copy(plan: Plan) -> Plan:
    return placed(replace(plan, workspace_mode=WorkspaceMode.COPY, snapshot=Snapshot.AUTO))


def _writes_in(record: Record, folder: str, folders: Folders) -> bool:
    shared = [
        mount.host
        for mount in record.mounts
        if mount.writable and (is_within(mount.host, folder) or is_within(folder, mount.host))
    ]
    if shared != [record.workspace]:
        return bool(shared)
    from claude_box.changes.store import SnapshotStore  # Few launches get this far.

    timeline = SnapshotStore.of(folders, Path(record.workspace)).timeline(record.id)
    return not (timeline and timeline.is_copy)
