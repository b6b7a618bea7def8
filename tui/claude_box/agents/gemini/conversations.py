"""Reads Gemini CLI's conversations: files of JSON lines, of which the first has the id."""

from collections.abc import Mapping
from pathlib import Path

from claude_box.agents.adapter.conversations import ConversationFiles, Records
from claude_box.agents.adapter.hooks import text

_NO_PROMPTS = ("/", "?", "<session_context>", "<hook_context>")


class Chats(ConversationFiles):
    """Only those with a prompt count, since Gemini CLI resumes no other."""

    def id_of(self, file: Path) -> str | None:
        if not file.match("session-*.jsonl") or file.parent != self._folder:  # A subagent's.
            return None
        found = self.read(file)
        return text(found[0], "sessionId") if self.title_of(found) else None

    def title_of(self, records: Records) -> str:
        return next(filter(None, map(_prompt, records)), "")

    def origin_of(self, records: Records) -> str:
        """Not the text alone, which unrelated conversations may start with."""
        first = next(filter(_prompt, records), {})
        return text(first, "id") or _prompt(first)


def _prompt(record: Mapping[str, object]) -> str:
    content = record.get("content") if record.get("type") == "user" else None
    parts = content if isinstance(content, list) else [{"text": content}]
    prompt = "".join(text(part, "text") for part in parts).strip()
    return "" if prompt.startswith(_NO_PROMPTS) else prompt
