"""Words the hook reply that Claude Code shows to the model beside a tool's result."""

import json

from claude_box.agents.hooks import Hook


def hook_context(hook: Hook, text: str) -> bytes:
    output = {"hookEventName": hook.event, "additionalContext": text}
    return json.dumps({"hookSpecificOutput": output}).encode()
