"""What a box gets of the user's own Codex: instructions and preferences. The rest is named."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from claude_box.agents.codex.host_config import SYSTEM_FOLDER, UNCONFINED, HostConfig, Table, table
from claude_box.host.untrusted import names_in
from claude_box.policy.plan import Plan
from claude_box.text import tilde

# None of these runs a program, names a file of the host's or holds a secret.
_PREFERENCES = (
    r"model|review_model|model_(reasoning_\w+|verbosity|context_window|auto_compact_token_limit)"
    r"|plan_mode_reasoning_effort|personality|service_tier|developer_instructions|compact_prompt"
    r"|project_doc_\w+|(hide|show_raw)_agent_reasoning|tool_output_token_limit|file_opener"
    r"|web_search|features|tools|tui"
)
# The broker follows these, or the box sets them itself.
_SUPERSEDED = (
    r"model_providers?|openai_base_url|cli_auth_credentials_store|projects|notice|analytics"
    r"|feedback|check_for_update_on_startup|suppress_unstable_features_warning|windows\w*"
)
_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")
_FOLDERS = ("agents", "prompts", "rules", "skills", "plugins", "memories")


class Personal:
    def __init__(self, plan: Plan, host: HostConfig) -> None:
        self._home, self._host = plan.home, host

    @cached_property
    def preferences(self) -> Table:
        given = self._host.settings.items()
        return {key: value for key, value in given if re.fullmatch(_PREFERENCES, key)}

    @cached_property
    def instructions(self) -> bytes:
        """The first file that is not blank, as Codex chooses."""
        return next(filter(bytes.strip, map(self._host.read, _INSTRUCTIONS)), b"")

    def left_out(self) -> Iterator[str]:
        """Name each part of the set-up that a box does not get."""
        folder, known = self._host.folder, f"{_PREFERENCES}|{_SUPERSEDED}"
        for key, value in self._host.settings.items():
            if key == "mcp_servers":
                yield from (f"the MCP server {name}" for name in table(value))
            elif not re.fullmatch(known, key) and value != UNCONFINED.get(key):
                yield key
        for each in (*(folder / name for name in _FOLDERS), self._home / ".agents/skills"):
            # Codex itself makes `skills/.system`.
            if any(not name.startswith(".") for name in names_in(str(each))):
                yield tilde(each)
        files = (folder / "hooks.json", folder / ".env", *folder.glob("*.config.toml"))
        managed = (SYSTEM_FOLDER / "requirements.toml", SYSTEM_FOLDER / "managed_config.toml")
        yield from (tilde(file) for file in (*files, *managed) if os.path.isfile(file))
        for name in _INSTRUCTIONS:
            file = folder / name
            if os.path.isfile(file) and os.path.getsize(file) and not self._host.read(name):
                yield f"{name}, which is unreadable or lies in a mount"
