"""`claude-box why`: a verdict, and the rule behind it."""

import json
import os

from claude_box.cli.commands.verify import one_host
from claude_box.diagnostics.why import explain_connection, explain_path
from claude_box.folders import Folders
from claude_box.launch.blueprint import prepare
from claude_box.launch.planning import make_plan
from claude_box.policy.request import Request
from claude_box.text import plain


def why(request: Request, action: str, subject: str, as_json: bool) -> int:
    """It answers for the session that the same options would start from here."""
    folders = Folders.of_user()
    plan = make_plan(request, folders, os.environ, terminal=os.isatty(0) and os.isatty(1))
    blueprint = prepare(plan, folders, os.environ)
    if action == "connect":
        target = one_host(subject)
        decision = explain_connection(blueprint, target.host, target.port or 443)
    else:
        decision = explain_path(blueprint, subject, writes=action == "write")
    line = f"{decision.verdict}: {decision.reason} (rule {decision.rule})"
    print(json.dumps(decision._asdict()) if as_json else plain(line))
    return 0
