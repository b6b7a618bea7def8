"""`claude-box resume`: go on with an ended session's conversation, in a box like its own."""

import os

from claude_box.cli.commands.run import launch_plan, open_standard_streams
from claude_box.cli.launching.second_agent import check_other_agents
from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.session.resuming import plan_resume
from claude_box.store.sessions import Store


def resume(request: Request, session: str) -> int:
    open_standard_streams()
    folders = Folders.of_user()
    record, terminal = Store(folders).find(session), all(map(os.isatty, (0, 1)))
    plan = plan_resume(record, folders, os.environ, request, terminal=terminal)
    return launch_plan(check_other_agents(plan, folders), folders, request.detach)
