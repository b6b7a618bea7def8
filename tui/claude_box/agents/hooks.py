"""What an agent's hook reports, in terms that hold for every agent.

Any process in the box can post a payload, so a hook is never trusted to make a session freer.
"""

from enum import Enum, auto
from typing import NamedTuple

from claude_box.store.record import Activity


class Moment(Enum):
    BEFORE_TOOL = auto()
    """The agent waits for a verdict on a tool call."""
    AFTER_TOOL = auto()
    """A tool has returned a result or an error."""
    TURN_START = auto()
    """The agent has been given a prompt."""
    TURN_END = auto()
    """The agent has finished answering a prompt."""
    OTHER = auto()


class Hook(NamedTuple):
    event: str
    """The agent's own name for it."""
    moment: Moment
    conversation: str = ""
    activity: Activity | None = None
    """What the agent does from now on, if the hook tells."""
    tool: str = ""
    common_name: str = ""
    """Claude Code's name for a tool that does the same, by which a rule can name it too."""
    call_id: str = ""
    paths: tuple[str, ...] = ()
    """Absolute and unresolved: each way in which the tool's path may be meant."""
    writes: bool = False
    uses_web: bool = False
    host: str | None = None
    """The host that a web tool is to fetch from."""
    brings_untrusted_input: bool = False
    """The tool's result comes from the web or from an MCP server."""
    asks_user: bool = False
    """The tool's job is to put a question to the user."""
    queues_dialog: bool = False
    """It reports a permission prompt, which opens once the earlier ones have been answered."""
    detail: str = ""
    """The tool's command, URL, pattern or question. It may hold a secret, as may `prompt`."""
    prompt: str = ""
