"""Turns `--github` into a plan's repository and allow rules, and into a grant."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.gateway.github.policy import GitHubPolicy
from claude_box.host import github_login
from claude_box.host.git import gitconfig
from claude_box.launch.github_remote import agree, agreed, proposed, workspace_remote
from claude_box.policy.github import AGREE, GITHUB, Repository
from claude_box.policy.injection import Credential, placeholder
from claude_box.policy.layout import File, Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import GitHub

_READS = "clone, fetch, LFS, and read issues and pull requests"
_WRITES = "push branches but the default one, open and comment on pull requests"


def planned(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Plan:
    """Return the plan with its repository, and rules for that one's hosts. Raises UsageError."""
    for name in github_login.VARIABLES:
        if name in plan.env or any(each.name == name for each in plan.inject):
            raise UsageError(
                f"{name} is given with --env or --inject, which would get round --github",
                "Leave that out: with --github the box gets a placeholder under that name.",
            )
    remote, notes = workspace_remote(plan, environ), []
    if (agreement := agreed(plan.identity, folders)) is None:
        agreement = proposed(plan.identity, remote)
        notes.append(f"--github is held to {agreement.repository} in this workspace from now on")
    elif remote and not any(
        each and each.is_same(remote.repository)
        for each in (agreement.repository, agreement.remote)
    ):
        notes.append(
            f"the remote is now {remote.repository}, but --github stays with "
            f"{agreement.repository}; to follow it, run {AGREE}"
        )
    repository = agreement.repository
    if plan.ssh_agent:
        notes.append("--github does not limit what the box does with your ssh agent")
    allow = (*plan.network.allow, *repository.login_rules, *repository.storage_rules)
    return replace(
        plan, repository=repository, network=plan.network._replace(allow=allow),
        notes=(*plan.notes, *notes),
    )  # fmt: skip


def grant(
    plan: Plan, repository: Repository, folders: Folders, environ: Mapping[str, str]
) -> Grant:
    """Nothing is run or stored until the gateway starts, so a preview agrees to nothing."""
    earlier = agreed(plan.identity, folders)
    agreement = earlier or proposed(plan.identity, workspace_remote(plan, environ), repository)

    def log_in() -> str:
        token = github_login.read_token(repository, plan, environ)
        if agreed(plan.identity, folders) is None:
            agree(plan.identity, folders, agreement)
        return token

    can_push, name = plan.github is GitHub.PUSH, repository.token_variables[0]
    source = " or ".join(github_login.sources(repository, environ))
    env = dict.fromkeys(repository.token_variables, placeholder(name))
    env |= {} if repository.authority == GITHUB else {"GH_HOST": repository.authority}
    prefix = agreement.prefix if agreement.repository == repository else ""
    config = b"".join(_git_settings(repository, prefix))
    return Grant(
        "github",
        f"GitHub, {plan.github}: {repository}, with your login from {source}, unseen",
        (File(f"{plan.home}/.config/git/config", config, writable=True),),
        env | {"GH_NO_UPDATE_NOTIFIER": "1"},
        briefing=f"git and gh are logged in for {repository} alone. You can {_READS}"
        f"{f', {_WRITES}' * can_push}. Everything else on GitHub is refused.",
        credentials=(Credential(name, repository.login_rules, log_in),),
        policies=(GitHubPolicy(repository, can_push),),
    )


def _git_settings(repository: Repository, prefix: str) -> Iterator[bytes]:
    """Carry ssh remotes over https."""
    url, host = f"https://{repository.authority}/", repository.host
    for other in dict.fromkeys((f"git@{host}:", f"ssh://git@{host}/", prefix)):
        if other not in ("", url):
            yield gitconfig.spelled({f"url.{url}.insteadOf": other})
    # The gateway adds the login. Without a helper, git would prompt when GitHub refuses it.
    helper = "!f() { echo username=x-access-token; echo password=unused; }; f"
    yield gitconfig.spelled({f"credential.{url}.helper": helper})
