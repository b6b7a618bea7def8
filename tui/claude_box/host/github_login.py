"""Finds the user's token for a GitHub host, where gh would."""

from collections.abc import Mapping

from claude_box.errors import UsageError
from claude_box.host.secret_values import read_value
from claude_box.policy.github import AGREE, GITHUB, Repository
from claude_box.policy.injection import Injection
from claude_box.policy.plan import Plan

VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GH = "gh auth token"


def sources(repository: Repository, environ: Mapping[str, str]) -> tuple[str, ...]:
    """Name where this host's token is looked for, in order: a variable that is set, or gh.

    A box can write a remote, so a remote alone never gets a variable sent to its host. Unless
    that is github.com, `GH_HOST` must name it too.
    """
    if repository.authority not in (GITHUB, environ.get("GH_HOST", "").strip().lower()):
        return (_GH,)
    given = [name for name in VARIABLES if environ.get(name, "").strip()]
    if own := [name for name in given if name in repository.token_variables]:
        return (own[0],)
    # GH_TOKEN may be meant for github.com, so an Enterprise Server gets it only as a last resort.
    return (_GH, *given[:1]) if repository.is_self_hosted else (_GH,)


def read_token(repository: Repository, plan: Plan, environ: Mapping[str, str]) -> str:
    """Raises UsageError."""
    first, *fallback = sources(repository, environ)
    if first != _GH:
        return environ[first]
    host, variable = repository.authority, repository.token_variables[0]
    # With one of the variables, gh would print it for any host.
    others = {name: value for name, value in environ.items() if name not in VARIABLES}
    command = (*_GH.split(), "--hostname", host)
    try:
        return read_value(Injection("a token", (), command=command), plan, others)
    except UsageError as error:
        if fallback:
            return environ[fallback[0]]
        export = variable if host == GITHUB else f"{variable} and GH_HOST={host}"
        raise UsageError(
            f"--github has no login for {host}: {error.lines[0]}",
            f"If {host} is your GitHub, run gh auth login --hostname {host}, or export {export}.",
            f"If the repository is not {repository}, name it: {AGREE} --repository NAME",
        ) from None
