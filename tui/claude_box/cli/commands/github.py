"""`claude-box project github`: agree to the repository to which `--github` is held."""

import contextlib
import os

from claude_box.cli.output.proposals import confirm
from claude_box.config import values
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.github_remote import agree, agreed, proposed, workspace_remote
from claude_box.launch.planning import make_plan
from claude_box.policy.github import GITHUB, Repository, parse_remote
from claude_box.policy.profile import GitHub, Profile
from claude_box.policy.request import Request
from claude_box.text import say, tilde


def github(directory: str | None, repository: str | None, yes: bool) -> int:
    folders, named = Folders.of_user(), None if repository is None else _named(repository)
    try:
        flags = Profile(workspace=values.absolute(directory or "."), github=GitHub.OFF)
    except ValueError as error:
        raise UsageError(str(error)) from None
    plan = make_plan(Request(overrides=flags), folders, os.environ, terminal=False)
    workspace = plan.identity
    agreement = proposed(workspace, workspace_remote(plan, os.environ), named)
    held = f"--github is held to {agreement.repository} in {tilde(workspace)}"
    with contextlib.suppress(UsageError):  # A damaged record is replaced.
        if (earlier := agreed(workspace, folders)) == agreement:
            say(held)
            return 0
        if earlier:
            say(f"--github has been held to {earlier.repository}")
    confirm(f"Let --github use your login for {agreement.repository}?", yes)
    agree(workspace, folders, agreement)
    say(held, "A session that is running keeps its repository.")
    return 0


def _named(text: str) -> Repository:
    for url in (text, f"https://{text}", f"https://{GITHUB}/{text}"):
        if remote := parse_remote(url):
            return remote.repository
    raise UsageError("--repository: write [HOST/]OWNER/NAME, or the repository's URL")
