"""Finds the user's token for a GitHub host, where gh would."""

from collections.abc import Mapping

from claude_box.errors import UsageError
from claude_box.host.secret_values import read_value
from claude_box.policy.github import GITHUB, Repository
from claude_box.policy.injection import Injection
from claude_box.policy.plan import Plan

VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def token_variable(repository: Repository, environ: Mapping[str, str]) -> str | None:
    """Return the variable that holds this host's token, if one does.

    A box can write a remote, so a remote alone never makes a host an Enterprise one. `GH_HOST`
    must name it too.
    """
    if repository.authority not in (GITHUB, environ.get("GH_HOST", "").strip().lower()):
        return None
    return next((name for name in repository.token_variables if environ.get(name)), None)


def read_token(repository: Repository, plan: Plan, environ: Mapping[str, str]) -> str:
    """Raises UsageError."""
    if variable := token_variable(repository, environ):
        return environ[variable]
    host, variable = repository.authority, repository.token_variables[0]
    # With one of the variables, gh would print it for any host.
    others = {name: value for name, value in environ.items() if name not in VARIABLES}
    command = ("gh", "auth", "token", "--hostname", host)
    try:
        return read_value(Injection("a token", (), command=command), plan, others)
    except UsageError as error:
        export = variable if host == GITHUB else f"{variable} and GH_HOST={host}"
        raise UsageError(
            f"--github has no login for {host}: {error.lines[0]}",
            f"If {host} is your GitHub, run gh auth login --hostname {host}, or export {export}.",
        ) from None
