"""Warns when `--cloud`, `--teleport` or `--rc` cannot work under a plan."""

from claude_box.claude.endpoint import BASE_URL, Endpoint
from claude_box.claude.invocation import has_option
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth

_SPELLINGS = {
    "--cloud": ("--cloud",),
    "--teleport": ("--teleport",),
    "--rc": ("--rc", "--remote-control"),
}


def remote_flags(plan: Plan) -> tuple[str, ...]:
    return tuple(flag for flag, names in _SPELLINGS.items() if has_option(plan, *names))


def remote_warnings(plan: Plan, endpoint: Endpoint, has_login: bool) -> tuple[str, ...]:
    """They use parts of Anthropic's API that the broker does not serve, with a login's scopes."""
    needs = []
    if plan.auth is not Auth.INSIDE:
        needs.append("--auth inside")
    if not has_login:
        needs.append("`claude-box login`, with no key or token in the environment")
    if not endpoint.is_anthropic:
        needs.append(f"{BASE_URL} unset")
    if not needs:
        return ()
    return tuple(
        f"{flag} cannot work in this box. It needs {'; and '.join(needs)}."
        for flag in remote_flags(plan)
    )
