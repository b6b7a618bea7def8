"""Lets the user of an interactive launch go on without the snapshot that could not be made."""

from dataclasses import replace

from claude_box.errors import BoxError
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Snapshot

QUESTION = "Start anyway, with no diff and no undo?"
WARNING = "This session has no diff and no undo"


class NoSnapshot(BoxError):
    """Nothing was run. The caller may ask `QUESTION`, and then launch `without_snapshots`."""


def without_snapshots(plan: Plan) -> Plan:
    return replace(plan, snapshot=Snapshot.NEVER)
