"""Reads Codex's conversations, which it calls rollouts."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.adapter.conversations import ConversationFiles, Records
from claude_box.agents.adapter.hooks import text
from claude_box.host.untrusted import read_start

_ID_LENGTH, _MOST_FORKS = 36, 100
_SUBAGENT, _SOURCE_BYTES = b'"source":{"subagent"', 16 << 10


class Rollouts(ConversationFiles):
    def id_of(self, file: Path) -> str | None:
        """A subagent's is no conversation to go on with. Its hooks carry its parent's id."""
        is_kept = file.match("rollout-*.jsonl")
        if not is_kept or _SUBAGENT in (read_start(str(file), _SOURCE_BYTES) or b""):
            return None
        return file.stem[-_ID_LENGTH:]

    def first_message(self, conversation: str) -> bytes | None:
        """Name the conversation that it began as: a fork holds no copy of its parent."""
        if not (records := self._records(conversation)):
            return None
        for _ in range(_MOST_FORKS):
            parent = text(records[0].get("payload"), "forked_from_id")
            if not parent or not (records := self._records(parent)):
                break
            conversation = parent
        return conversation.encode()

    def title_of(self, records: Records) -> str:
        return next(filter(None, _prompts(records)), "")


def _prompts(records: Records) -> Iterator[str]:
    """Yield what the user typed. Only events tell that apart from the context that Codex adds."""
    for record in records:
        event = record.get("payload")
        if record.get("type") != "event_msg" or not isinstance(event, Mapping):
            continue
        item = event.get("item")
        if event.get("type") == "user_message":
            yield text(event, "message")
        elif isinstance(item, Mapping) and item.get("type") == "UserMessage":
            parts = item.get("content")
            yield from (text(part, "text") for part in (parts if isinstance(parts, list) else ()))
