"""Starts a session that goes on with an ended one, and attaches to it."""

import asyncio
import os

from claude_box.errors import ClaudeBoxError
from claude_box.launch import sharing
from claude_box.session import daemon
from claude_box.session.resuming import plan_resume
from claude_box.store.record import Record
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Busy, Confirm


async def resume(app: BaseApp, record: Record, busy: Busy) -> None:
    """Closes `busy`, which the caller has opened so that a second enter starts no second box."""
    folders = app.folders
    try:
        try:
            plan = await asyncio.to_thread(plan_resume, record, folders, os.environ, terminal=True)
            if warning := await asyncio.to_thread(sharing.already_open, plan, folders):
                question = Confirm(f"Resume {record.name}?", warning, verb="Resume")
                if not await app.push_screen_wait(question):
                    return
            started, notes = await asyncio.to_thread(daemon.launch, plan, folders)
        finally:
            await busy.dismiss()
    except ClaudeBoxError as error:
        app.tell(f"Could not resume {record.name}", *error.lines)
        return
    app.open_monitor(started.id)
    app.attach(started, notes)
