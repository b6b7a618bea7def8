"""`claude-box verify`: what a real box can do, beside what the plan says."""

import json
import os
from dataclasses import asdict

from claude_box.cli.commands.build import offer_build
from claude_box.diagnostics import verification
from claude_box.engines.choice import ImageMissing
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.blueprint import prepare
from claude_box.launch.planning import make_plan
from claude_box.policy.hosts import HostRule, parse_rule
from claude_box.policy.request import Request
from claude_box.text import plain


def verify(request: Request, as_json: bool, reach: tuple[str, ...] = ()) -> int:
    folders = Folders.of_user()
    hosts = [one_host(each) for each in reach]
    plan = make_plan(request, folders, os.environ, terminal=False)
    try:
        blueprint = prepare(plan, folders, os.environ)
    except ImageMissing as missing:
        offer_build(missing)
        blueprint = prepare(plan, folders, os.environ)
    result = verification.verify(blueprint, hosts)
    grants = [grant for grant in blueprint.grants if grant.summary]
    if as_json:
        listed = [{"kind": grant.kind, "summary": grant.summary} for grant in grants]
        more = {"engine": blueprint.engine.name, "grants": listed, "notes": blueprint.notes}
        print(json.dumps({"ok": result.ok, **asdict(result), **more}))
        return 0 if result.ok else 1
    for mount in result.mounts:
        _row(mount.ok, f"{mount.target} is {'writable' if mount.writable else 'not writable'}")
    for secret in result.secrets:
        seen = "readable" if secret.readable else "not readable"
        if secret.treatment == "masked" and secret.ok:
            seen = "readable only with placeholders"
        _row(secret.ok, f"{secret.path} is {seen} ({secret.treatment})")
    for check in result.checks:
        _row(check.ok, check.reason)
    for grant in grants:
        print(f"grant {plain(grant.summary)}")
    for note in (*blueprint.notes, *(warning.reason for warning in result.warnings)):
        print(f"note  {plain(note)}")
    print("\nRead-only hides nothing: the agent can read whatever is mounted and not hidden.")
    print(f"The {blueprint.engine.name} box {'matches' if result.ok else 'DIFFERS FROM'} the plan.")
    return 0 if result.ok else 1


def one_host(text: str) -> HostRule:
    try:
        rule = parse_rule(text)
    except ValueError as error:
        raise UsageError(f"{text} is not HOST or HOST:PORT: {error}") from None
    if "*" in text:
        raise UsageError(f"{text} is a pattern", "Name one host.")
    if rule.is_narrow:
        raise UsageError(f"{text} is not HOST or HOST:PORT")
    return rule


def _row(ok: bool, text: str) -> None:
    print(f"{'ok' if ok else 'FAIL':<6}{plain(text)}")
