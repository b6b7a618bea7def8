"""What `--cloud`, `--teleport` and `--rc` need of the host: a login, and Anthropic's own API."""

from claude_box.claude.endpoint import BASE_URL, Endpoint
from claude_box.claude.invocation import has_option
from claude_box.claude.settings import QUIET
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth

_FLAGS = ("--cloud", "--teleport", "--rc", "--remote-control")


def traffic_grant(plan: Plan, endpoint: Endpoint | None, source: str | None) -> Grant:
    """`source` is the variable that holds the credential, or None for a login."""
    flags = [flag for flag in _FLAGS if has_option(plan, flag)]
    if not flags or plan.auth is not Auth.INSIDE:  # The plan has its own warning for the broker.
        return Grant("claude-traffic", env=QUIET)
    obstacles = []
    if source:
        obstacles.append(f"with {source}; unset it, and run `claude-box login`")
    if not endpoint or not endpoint.is_anthropic:
        obstacles.append(f"with another API than Anthropic's; unset {BASE_URL}")
    notes = tuple(f"{flag} cannot work {obstacle}" for flag in flags for obstacle in obstacles)
    # Feature flags switch these on, and fetching them counts as traffic that is not essential.
    env = {name: value for name, value in QUIET.items() if "NONESSENTIAL" not in name}
    return Grant("claude-traffic", env=QUIET if notes else env, notes=notes)
