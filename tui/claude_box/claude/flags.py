"""The flags of Claude Code's that claude-box recognises before `--`, and what some of them need."""

from dataclasses import dataclass

from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth

CREDENTIAL_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


@dataclass(frozen=True)
class ClaudeFlag:
    name: str
    value: str = ""
    """What the help calls its value, in brackets if that is optional."""
    choices: tuple[str, ...] = ()
    """Offered, but Claude Code is the judge."""
    lasting: bool = False
    """It makes sense in every run, so a profile can keep it."""


# `--print` and `--model` are fields of the request, and so are not passed on as words.
PASSED_ON = (
    ClaudeFlag("--continue"),
    ClaudeFlag("--resume", "[ID]"),
    ClaudeFlag("--fork-session"),
    ClaudeFlag("--effort", "LEVEL", ("low", "medium", "high", "xhigh", "max"), lasting=True),
    ClaudeFlag("--append-system-prompt", "TEXT", lasting=True),
    ClaudeFlag("--output-format", "FORMAT", ("text", "json", "stream-json")),
    ClaudeFlag("--json-schema", "SCHEMA"),
    ClaudeFlag("--debug", "[FILTER]", lasting=True),
    ClaudeFlag("--cloud", "[TASK]"),
    ClaudeFlag("--teleport", "[SESSION]"),
    ClaudeFlag("--rc", "[NAME]", lasting=True),
)

_REMOTE = ("--cloud", "--teleport", "--rc", "--remote-control")


def is_lasting(word: str) -> bool:
    return any(flag.lasting and word.partition("=")[0] == flag.name for flag in PASSED_ON)


def remote_warnings(plan: Plan) -> list[str]:
    """Why a flag that works through Anthropic's service cannot work under this plan."""
    given = {word.partition("=")[0] for word in (*plan.claude.flags, *plan.claude.args)}
    warnings = []
    for flag in (flag for flag in _REMOTE if flag in given and plan.command is None):
        if plan.auth is Auth.BROKER:
            warnings.append(
                f"{flag} cannot work through the broker, which serves only the model endpoints; "
                "add --auth inside, with a subscription (claude-box login)"
            )
        if flag == "--teleport" and not plan.workspace.writable:
            warnings.append("--teleport checks out a branch, so it needs a writable workspace")
        if flag == "--teleport" and not plan.network.allow:
            warnings.append("--teleport fetches a branch; allow its host, as in --allow github")
    return warnings
