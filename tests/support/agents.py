"""What the contract suite needs to know to drive one agent, with a mock of its model API.

Each agent has a `Driver` in `tests/support/agent_NAME.py`. `.ci/tools` installs the agents.
"""

import contextlib
import importlib
import os
from pathlib import Path

import pytest

from claude_box.agents.table import AGENTS
from tests.support.model import Call

INSTALLED = Path(os.environ.get("CLAUDE_BOX_TEST_TOOLS", "/opt/claude-box-tests")) / "agents/bin"


class AgentDriver:
    name: str
    key: str
    """The made-up key in the mock's `env`, which no box may see."""
    options: tuple[str, ...] = ()
    """What claude-box needs besides `--agent`."""
    model: str
    """A name for `--model`, which then shows in a turn's path or in its body's `model`."""
    ready: str
    """Text on its screen once it takes a prompt."""
    quit: str
    """What ends it when it is sent as a prompt."""

    def mock(self):
        """Start its API. Like `Model`, it has `env`, `script`, `turns`, `results` and `close`.

        Each answer reports 10 tokens of input and 10 of output.
        """
        raise NotImplementedError

    def shell(self, command: str) -> Call:
        raise NotImplementedError

    def write(self, path: str, content: str) -> Call:
        """A call of its own tool that makes a file."""
        raise NotImplementedError

    def request(self, tool: str | None) -> tuple[str, dict]:
        """A path and a body that its API answers, with a tool for the API's server to run.

        `tool` is "search", "fetch" (a URL or an MCP server), "unknown" or None.
        """
        raise NotImplementedError

    def install(self, machine) -> None:
        """Put the agent first on a machine's PATH, or skip the test."""
        if not (INSTALLED / self.name).exists():
            pytest.skip(f"{self.name} is not installed in {INSTALLED}; .ci/tools installs it")
        (machine.root / "bin" / self.name).symlink_to(INSTALLED / self.name)


def driver_of(name: str) -> AgentDriver:
    return importlib.import_module(f"tests.support.agent_{name}").Driver()


@contextlib.contextmanager
def agent_on(machine, name):
    """Set a machine up for one agent, and give the agent's driver and its mock."""
    driver = driver_of(name)
    driver.install(machine)
    with contextlib.closing(driver.mock()) as mock:
        machine.env |= mock.env
        yield driver, mock


every_agent = pytest.mark.parametrize("name", [str(name) for name in AGENTS])
