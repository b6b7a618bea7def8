"""What `--cloud`, `--teleport` and `--rc` need, and a warning for each thing that is missing."""

from collections.abc import Iterator

from claude_box.agents.claude.config.settings import QUIET
from claude_box.agents.claude.endpoint import BASE_URL, Endpoint
from claude_box.agents.claude.invocation import has_option
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import Auth, NetworkMode

_FLAGS = ("--cloud", "--teleport", "--rc", "--remote-control")


def traffic_grant(plan: Plan, endpoint: Endpoint | None, variable: str | None) -> Grant:
    """Turn off Claude Code's optional traffic, unless a remote flag needs it and can work.

    `variable` is the one that holds the credential, or None for a login.
    """
    flags = [flag for flag in _FLAGS if has_option(plan, flag) and plan.runs is Runs.AGENT]
    notes = tuple(
        f"{flag} cannot work {obstacle}"
        for flag in flags
        for obstacle in _obstacles(flag, plan, endpoint, variable)
    )
    if notes or not flags:
        return Grant("claude-traffic", env=QUIET, notes=notes)
    # They need feature flags, and fetching those counts as traffic that is not essential.
    env = {name: value for name, value in QUIET.items() if "NONESSENTIAL" not in name}
    return Grant("claude-traffic", env=env)


def _obstacles(
    flag: str, plan: Plan, endpoint: Endpoint | None, variable: str | None
) -> Iterator[str]:
    if plan.auth is Auth.BROKER:
        yield "through the broker, which serves only the model endpoints; add --auth inside"
    if variable:
        yield f"with {variable}; unset it, and run `claude-box login`"
    if not endpoint or not endpoint.is_anthropic:
        yield f"with another API than Anthropic's; unset {BASE_URL}"
    if flag == "--teleport" and not plan.workspace.writable:
        yield "in a read-only workspace, since it checks out a branch; make it writable"
    if (
        flag == "--teleport"
        and plan.network.mode is NetworkMode.ALLOWLIST
        and not plan.network.allow
    ):
        yield "unless it can fetch the branch; allow its host, as in --allow github"
