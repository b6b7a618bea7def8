"""Enters a new session in the store: its id, its first record and the folder_lock on its folder."""

import os
import time

from claude_box.agents.table import agent_flags
from claude_box.launch.assembly import as_box_error
from claude_box.launch.blueprint import Blueprint
from claude_box.store import launch_file
from claude_box.store.folder_lock import LockedFolder
from claude_box.store.record import FindingRecord, MountRecord, Record
from claude_box.store.sessions import Store, new_id


def register(blueprint: Blueprint, store: Store) -> tuple[Record, LockedFolder]:
    """Make the session's folder. The record is not saved yet."""
    record = _first_record(blueprint)
    if record.label:
        store.check_label(record.label, record.id)
    with as_box_error("record the session"):
        store.prune()
        folder_lock = LockedFolder(record.folder)
        if blueprint.workload.is_agent:
            flags = tuple(filter(agent_flags().is_lasting, blueprint.plan.claude.flags))
            launch_file.save(record.folder, blueprint.plan, flags)
        return record, folder_lock


def _first_record(blueprint: Blueprint) -> Record:
    plan, survey, session_id = blueprint.plan, blueprint.survey, new_id()
    return Record(
        id=session_id,
        folder=blueprint.folders.sessions / session_id,
        runtime=blueprint.folders.running / session_id,
        label=plan.label,
        workspace=str(plan.identity) if blueprint.workload.has_project else "",
        started=time.time(),
        pid=os.getpid(),
        profile=plan.profile,
        network=plan.network.mode.value,
        engine=blueprint.engine.name,
        terminal=plan.terminal,
        command=blueprint.workload.kind,
        mounts=tuple(MountRecord(str(m.source), m.target, m.writable) for m in plan.mounts),
        findings=tuple(
            FindingRecord(finding.path, finding.kind, survey.treatment(finding))
            for finding in survey.secrets
        ),
        grants=tuple(grant.summary for grant in blueprint.grants if grant.summary),
    )
