"""`claude-box import`: list this folder's conversations on the host, or copy one in for boxes."""

import os
import time
from pathlib import Path

from claude_box.agents.table import load_agent
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.text import age, say, tilde


def import_conversation(wanted: str | None) -> int:
    workspace = Path.cwd()
    conversations = load_agent().conversations(Folders.of_user(), workspace)
    on_host = conversations.on_host(os.environ)
    if wanted is None:
        for each in on_host:
            print(f"{each.id}  {age(time.time() - each.modified):>4}  {each.title}")
        none = f"the host has no conversation in {tilde(workspace)}"
        say("to import one: claude-box import ID" if on_host else none)
        return 0
    matches = [each for each in on_host if each.id.startswith(wanted.lower())]
    if len(matches) != 1:
        how_many = "more than one" if matches else "no"
        raise UsageError(
            f"the host has {how_many} conversation in {tilde(workspace)} that starts with {wanted}",
            "List them with: claude-box import",
        )
    conversations.import_from_host(matches[0].id, os.environ)
    say(
        f"imported: {matches[0].title}",
        "Every box of this folder can now read it, with any secret that it holds.",
        f"Resume it with: claude-box -r {matches[0].id}",
    )
    return 0
