"""`claude-box login`, and the offer of it at a first launch."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from claude_box.agents.table import DEFAULT_AGENT, load_agent
from claude_box.folders import Folders
from claude_box.launch.planning import resolve
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Network, Plan, Runs
from claude_box.policy.profile import AgentName, EngineName
from claude_box.policy.request import Request
from claude_box.session.login_box import start_login_box
from claude_box.text import say


def login_to(agent: AgentName | None) -> int:
    return login(replace(_default_plan(Folders.of_user()), agent=agent or DEFAULT_AGENT))


def login(like: Plan | None = None) -> int:
    """Log in, with the engine and network settings of `like`, or else of the default profile."""
    folders = Folders.of_user()
    like = like or _default_plan(folders)
    stored = load_agent(like.agent).login(folders)
    before = stored.read()
    with start_login_box(Runs.LOGIN, like, folders, os.environ, _projects(like)) as process:
        status = process.wait()
    after = stored.read()
    if status or after in (None, before):
        say("the login did not finish")
        return max(status, 1)
    say("logged in, for every workspace")
    if other := stored.overridden_by(os.environ):
        say(f"{other} is set, and is used before the login. Unset it to use the login.")
    return 0


def offer_login(like: Plan | None = None) -> bool:
    """Ask, if there is a terminal to ask on. True if the user then logged in."""
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        return False
    say("Claude Code has no credential")
    print("Log in with a Claude subscription now? [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes") and login(like) == 0


def _projects(like: Plan) -> list[Path]:
    """Return the folders that a box may have written: the plan's, and the current one."""
    mounted = list(untrusted_folders(like.mounts))
    try:
        here = Path.cwd()
    except FileNotFoundError:
        return mounted
    return mounted if like.home.resolve().is_relative_to(here) else [*mounted, here]


def _default_plan(folders: Folders) -> Plan:
    """Return a plan with no mounts. `make_plan` would check the current folder as a workspace."""
    profile = resolve(Request(), folders)
    return Plan(
        home=Path.home(),
        mounts=(),
        network=Network(hosts=profile.hosts, ca_file=profile.ca_file),
        engine=profile.engine or EngineName.AUTO,
        image=profile.image,
        selinux_label=profile.selinux_label is not False,
    )
