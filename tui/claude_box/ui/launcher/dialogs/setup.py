"""`claude-box setup`, as a checklist."""

import asyncio
import os

from claude_box.launch import setup
from claude_box.text import tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.launcher.dialogs.checklist import Check, Checklist
from claude_box.ui.launcher.draft import Draft


async def choose_setup(app: BaseApp, draft: Draft) -> Draft:
    """Returns the draft, on the profile as it then is. Raises UsageError."""
    offers = await asyncio.to_thread(setup.offers, app.folders, os.environ)
    if not offers:
        app.notify("This machine has nothing more to bring along.")
        return draft
    checks = [
        Check(f"{each.choice.group}: {each.choice.title}", each.suggested, each.choice.needs)
        for each in offers
    ]
    remark = "What every box gets of your own set-up. It is saved in your default profile."
    if answers := await app.push_screen_wait(Checklist("Set up", checks, remark)):
        file = setup.save(app.folders, list(zip(offers, answers, strict=True)))
        app.notify(f"Saved {tilde(file)}", markup=False)
    return draft.reloaded()
