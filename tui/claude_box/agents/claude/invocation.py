"""Claude Code's command line in a box.

Options are written `--name=value` and the prompt comes after `--`, because `--add-dir`,
`--resume` and `--debug` would each take a following word as their own.
"""

from claude_box.agents.claude.binary import PROGRAM, Version
from claude_box.agents.claude.config.settings import ENFORCED, plugin_targets
from claude_box.policy.plan import Plan

_APPEND = "--append-system-prompt"
_RECORDS_SYSTEM_PROMPT = (2, 1, 265)


def invocation(plan: Plan, briefing: str, version: Version | None) -> tuple[str, ...]:
    claude = plan.claude
    flags, appended = _take(claude.flags, _APPEND)
    verbatim, positional = _split(claude.args)
    verbatim, appended_verbatim = _take(verbatim, _APPEND)
    # Claude Code keeps only the last of several, which would drop the briefing or the user's text.
    told = "\n\n".join(filter(None, (briefing, *appended, *appended_verbatim)))

    words = [PROGRAM, *flags]
    if asks_permission(plan):
        words.append("--allow-dangerously-skip-permissions")
    else:
        words.append("--dangerously-skip-permissions")
    words.append(f"--settings={ENFORCED}")
    words += (f"--add-dir={mount.target}" for mount in plan.mounts[1:])
    words += (f"--plugin-dir={target}" for target in plugin_targets(plan))
    if claude.model:
        words.append(f"--model={claude.model}")
    if version and version >= _RECORDS_SYSTEM_PROMPT:
        # Otherwise a resumed conversation keeps the briefing of the box that it began in.
        words.append("--system-prompt-snapshot=off")
    if told:
        words.append(f"{_APPEND}={told}")
    if claude.print:
        words.append("--print")
    if option_values(plan, "--output-format")[-1:] == ("stream-json",):
        words.append("--verbose")
    words += verbatim
    if claude.prompt is not None:
        positional = (claude.prompt, *positional)
    return (*words, "--", *positional) if positional else tuple(words)


def asks_permission(plan: Plan) -> bool:
    """Whether the caller chose a permission mode, or answers prompts itself, as an SDK can."""
    return has_option(plan, "--permission-mode", "--permission-prompt-tool")


def option_values(plan: Plan, name: str) -> tuple[str, ...]:
    """Return the values given to one of Claude Code's options, before `--` or after it."""
    return _take(_options(plan), name)[1]


def has_option(plan: Plan, *names: str) -> bool:
    return any(word.partition("=")[0] in names for word in _options(plan))


def _options(plan: Plan) -> tuple[str, ...]:
    return (*plan.claude.flags, *_split(plan.claude.args)[0])


def _split(args: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split the arguments at Claude Code's own `--`."""
    end = args.index("--") if "--" in args else len(args)
    return args[:end], args[end + 1 :]


def _take(words: tuple[str, ...], name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Remove an option that needs a value. Returns the other words, and the option's values."""
    rest, values = [], []
    remaining = iter(words)
    for word in remaining:
        if word.startswith(f"{name}="):
            values.append(word.partition("=")[2])
        elif word == name and (value := next(remaining, None)) is not None:
            values.append(value)
        else:
            rest.append(word)
    return tuple(rest), tuple(values)
