"""`claude-box why`: a verdict, and the rule behind it."""

import json
import os
import re
import string
from urllib.parse import quote

from claude_box.cli.commands.verify import one_host
from claude_box.diagnostics.why import explain_connection, explain_path
from claude_box.folders import Folders
from claude_box.launch.blueprint import prepare
from claude_box.launch.planning import make_plan
from claude_box.policy.hosts import RequestLine
from claude_box.policy.request import Request
from claude_box.policy.url_paths import read_path
from claude_box.text import plain

_SUBJECT = r"(?is)(?:([a-z]+) +)?(?:(https?)://)?([^/]*)([^?#]*).*"


def why(request: Request, action: str, subject: str, as_json: bool) -> int:
    """It answers for the session that the same options would start from here."""
    folders = Folders.of_user()
    plan = make_plan(request, folders, os.environ, terminal=os.isatty(0) and os.isatty(1))
    blueprint = prepare(plan, folders, os.environ)
    if action == "connect":
        decision = explain_connection(blueprint, *_destination(subject))
    else:
        decision = explain_path(blueprint, subject, writes=action == "write")
    line = f"{decision.verdict}: {decision.reason} (rule {decision.rule})"
    print(json.dumps(decision._asdict()) if as_json else plain(line))
    return 0


def _destination(subject: str) -> tuple[str, int, RequestLine | None]:
    """Read `[METHOD] HOST[:PORT][/PATH]`, or a URL. A path alone is asked for with GET."""
    method, scheme, authority, path = re.split(_SUBJECT, subject.strip(), maxsplit=1)[1:5]
    target = one_host(authority)
    port = target.port or (80 if (scheme or "").lower() == "http" else 443)
    if not (method or path):
        return target.host, port, None
    sent = quote(os.fsencode(path or "/"), string.punctuation)
    return target.host, port, RequestLine((method or "GET").upper(), read_path(sent))
