"""Reads Gemini CLI's conversations: files of JSON lines, of which the first has the id."""

from pathlib import Path

from claude_box.agents.adapter.conversations import ConversationFiles, Records, records
from claude_box.agents.adapter.hooks import text

_NO_PROMPTS = ("/", "?", "<session_context>", "<hook_context>")


class Chats(ConversationFiles):
    """Only those with a prompt count, since Gemini CLI resumes no other."""

    def id_of(self, file: Path) -> str | None:
        if not file.match("session-*.jsonl") or file.parent != self._folder:  # A subagent's.
            return None
        found = records(file)
        return text(found[0], "sessionId") if self.title_of(found) else None

    def title_of(self, records: Records) -> str:
        for record in records:
            content = record.get("content") if record.get("type") == "user" else None
            parts = content if isinstance(content, list) else [{"text": content}]
            prompt = "".join(text(part, "text") for part in parts).strip()
            if prompt and not prompt.startswith(_NO_PROMPTS):
                return prompt
        return ""
