"""Launches a session that has a supervisor of its own, and attaches to it or prints its id."""

from claude_box.cli.launching.attach import attach_terminal
from claude_box.cli.output.progress import ProgressLine
from claude_box.cli.output.proposals import agrees, can_ask
from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.policy.plan import Plan
from claude_box.session import daemon
from claude_box.session.unrecorded import QUESTION, WARNING, NoSnapshot, without_snapshots
from claude_box.text import say


def launch(plan: Plan, folders: Folders, detach: bool) -> int:
    try:
        with ProgressLine() as progress:
            record, notes = daemon.launch(plan, folders, attached=not detach, progress=progress)
            progress.end_with(notes)
    except NoSnapshot as error:
        if not _goes_on_without_snapshot(error):
            raise BoxError("nothing was run", "To start without asking: --no-snapshot") from None
        return launch(without_snapshots(plan), folders, detach)
    if detach:
        print(record.id)
        return 0
    return attach_terminal(record)


def _goes_on_without_snapshot(error: NoSnapshot) -> bool:
    """A detached launch from a script has nobody to ask, so it warns as a headless one does."""
    if not can_ask():
        say(f"{error.lines[0]}. {WARNING}")
        return True
    say(*error.lines)
    return agrees(QUESTION)
