"""Drives Claude Code in the contract suite."""

from tests.support.agents import AgentDriver
from tests.support.model import API_KEY, Call, Model, bash

_SERVER_TOOLS = {
    "search": "web_search_20250305",
    "fetch": "web_fetch_20250910",
    "unknown": "teleport_20990101",
}


class Driver(AgentDriver):
    name = "claude"
    key = API_KEY
    model = "claude-haiku-4-5"
    ready = "bypass permissions on"
    quit = "/exit"

    def mock(self):
        return Model()

    def shell(self, command):
        return bash(command)

    def write(self, path, content):
        return Call("Write", file_path=path, content=content)

    def request(self, tool):
        tools = [{"type": _SERVER_TOOLS[tool], "name": tool}] if tool else []
        return "/v1/messages", {"model": "m", "max_tokens": 9, "messages": [], "tools": tools}

    def install(self, machine):
        """Every machine has it."""
