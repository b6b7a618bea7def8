"""The flags of Claude Code's that claude-box recognises before `--`."""

from claude_box.agents.flags import Flag, Flags

# `--print` and `--model` are fields of the request, and so are not passed on as words.
PASSED_ON = (
    Flag("--continue"),
    Flag("--resume", "[ID]"),
    Flag("--fork-session"),
    Flag("--effort", "LEVEL", ("low", "medium", "high", "xhigh", "max"), lasting=True),
    Flag("--append-system-prompt", "TEXT", lasting=True, adds_up=True),
    Flag("--output-format", "FORMAT", ("text", "json", "stream-json")),
    Flag("--json-schema", "SCHEMA"),
    Flag("--debug", "[FILTER]", lasting=True),
    Flag("--cloud", "[TASK]"),
    Flag("--teleport", "[SESSION]"),
    Flag("--rc", "[NAME]", lasting=True),
)
FLAGS = Flags(PASSED_ON)
is_lasting, not_overridden = FLAGS.is_lasting, FLAGS.not_overridden  # TRANSITION
