"""Drives opencode in the contract suite, on the Messages API."""

from tests.support import agent_claude
from tests.support.agents import AgentDriver
from tests.support.model import Call
from tests.support.remotes import need


class Driver(agent_claude.Driver):
    name = "opencode"
    model = "anthropic/claude-haiku-4-5"
    ready = "Ask anything"

    def install(self, machine):
        need("rg")  # Without it, opencode tries to download one from GitHub.
        AgentDriver.install(self, machine)

    def shell(self, command):
        return Call("bash", command=command, description="Runs a command")

    def write(self, path, content):
        return Call("write", filePath=path, content=content)
