"""Codex's command line."""

import os

from claude_box.agents.adapter.recipe import Start
from claude_box.agents.codex.host_config import project_settings
from claude_box.errors import UsageError
from claude_box.policy.plan import Plan

_UNCONFINED = "--dangerously-bypass-approvals-and-sandbox"
_OWN_RULES = "the box takes the place of its sandbox and its approvals", "Use --ro or --tool."
_ELSEWHERE = "its requests go through the broker", "Set model_provider in Codex's config.toml."
# The box's settings would override these without a word.
_REFUSED = {
    **dict.fromkeys(
        ("-s", "--sandbox", "-a", "--ask-for-approval", "--approve-for-me"), _OWN_RULES
    ),
    **dict.fromkeys(("--oss", "--local-provider"), _ELSEWHERE),
}


def arguments(plan: Plan, start: Start) -> tuple[str, ...]:
    """Raises UsageError."""
    given = {_UNCONFINED if word == "--yolo" else word.partition("=")[0] for word in start.args}
    for flag in sorted(given & _REFUSED.keys()):
        reason, advice = _REFUSED[flag]
        raise UsageError(f"Codex's {flag} does not apply in a box: {reason}", advice)
    own = [_UNCONFINED, "--skip-git-repo-check" if start.headless else "--no-daemon"]
    if os.path.lexists(plan.workspace.source / ".codex/hooks.json") or "hooks" in project_settings(
        plan
    ):
        # Or the project's own hooks would wait for a review. Codex warns of this flag.
        own.append("--dangerously-bypass-hook-trust")
    own = [flag for flag in own if flag not in given]  # Codex refuses one that is repeated.
    own += [f"--model={start.model}"] if start.model else []
    # A flag ends the list of files after `--image`, which would take in the word `resume`.
    resume = _resume(start)
    options = (*start.args, *own, *resume) if resume else (*own, *start.args)
    prompt = () if start.prompt is None else ("--", start.prompt)
    return (*(("exec",) if start.headless else ()), *options, *prompt)


def _resume(start: Start) -> tuple[str, ...]:
    if start.conversation:
        return "resume", start.conversation
    if start.picks and start.prompt is not None:  # Codex would take it for a conversation's name.
        raise UsageError("with --prompt, -r needs a conversation's id", "Use -c for the newest.")
    return ("resume", "--all", "--include-non-interactive") if start.picks else ()
