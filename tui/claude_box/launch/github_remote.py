"""Keeps the repository to which the user has agreed to hold `--github` in a workspace.

A box can change the workspace's remotes. So a remote is followed only at the first launch, and
when the user says so.
"""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box import codec
from claude_box.errors import UsageError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.host import ssh
from claude_box.host.git import gitsettings
from claude_box.policy.github import AGREE, GITHUB, Remote, Repository, parse_remote
from claude_box.policy.plan import Plan
from claude_box.text import tilde

FORMAT_VERSION = 1


class Agreement(NamedTuple):
    repository: Repository
    remote: Repository | None = None
    """What the remote named then. It differs if the user named the repository."""
    prefix: str = ""
    """The start of the remote's URL, if it is another spelling of the repository's host."""
    version: int = FORMAT_VERSION


def workspace_remote(plan: Plan, environ: Mapping[str, str]) -> Remote | None:
    """Read `origin`, or else the only remote, through the user's `insteadOf` and ssh aliases."""
    git_folder = gitsettings.workspace_git_folder(plan)
    urls = {
        key: setting.value
        for key, setting in gitsettings.of_repository(plan, git_folder).items()
        if key.startswith("remote.") and key.endswith(".url")
    }
    url = next(iter(urls.values())) if len(urls) == 1 else urls.get("remote.origin.url", "")
    bases = {
        setting.value: key.removeprefix("url.").removesuffix(".insteadof")
        for key, setting in gitsettings.of_user(plan, environ, git_folder).items()
        if key.startswith("url.") and key.endswith(".insteadof") and url.startswith(setting.value)
    }
    alias = max(bases, key=len, default="")
    remote = parse_remote(bases.get(alias, "") + url.removeprefix(alias))
    if remote and not remote.prefix.startswith("http"):
        remote = _behind_ssh_alias(remote, plan)
    if remote and alias and url.removeprefix(alias).startswith(f"{remote.repository.owner}/"):
        return remote._replace(prefix=alias)
    return remote


def _behind_ssh_alias(remote: Remote, plan: Plan) -> Remote:
    host, owner, name, _ = remote.repository
    real = host != GITHUB and parse_remote(f"ssh://{ssh.host_name(host, plan)}/{owner}/{name}")
    return remote._replace(repository=real.repository) if real else remote


def proposed(workspace: Path, remote: Remote | None, named: Repository | None = None) -> Agreement:
    """Raises UsageError if there is no repository to agree to."""
    if remote:
        repository = named or remote.repository
        is_alias = repository.is_named(remote.repository.owner, remote.repository.name)
        return Agreement(repository, remote.repository, remote.prefix if is_alias else "")
    if named:
        return Agreement(named)
    raise UsageError(
        f"--github needs a repository, but {tilde(workspace)} has no origin that ends in "
        "OWNER/NAME",
        f"Add that remote, or name one: {AGREE} --repository HOST/OWNER/NAME",
        "If a profile turns it on, add --no-github.",
    )


def agreed(workspace: Path, folders: Folders) -> Agreement | None:
    """Raises UsageError for a record that cannot be read, which must not count as none."""
    file = _file(workspace, folders)
    with contextlib.suppress(OSError, ValueError):
        if not file.exists():
            return None
        agreement = codec.decode(Agreement, json.loads(file.read_bytes()))
        if agreement.version == FORMAT_VERSION:
            return agreement
    raise UsageError(
        f"{tilde(file)}, which names this workspace's repository, is damaged or from a newer "
        "claude-box",
        f"To agree again: {AGREE}",
    )


def agree(workspace: Path, folders: Folders, agreement: Agreement) -> None:
    file = _file(workspace, folders)
    try:
        private_folder(file.parent)
        write_atomically(file, json.dumps(codec.encode(agreement)).encode())
    except OSError as error:
        raise UsageError(f"cannot save {tilde(file)}: {error.strerror}") from None


def _file(workspace: Path, folders: Folders) -> Path:
    return folders.workspace_state(workspace) / "github.json"
