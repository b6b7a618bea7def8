"""Every limit that the gateway puts on a box. docs/network.md lists them."""

from typing import NamedTuple

from claude_box.policy.verdict import HELD_SECONDS


class Bounds(NamedTuple):
    """Sizes are in bytes and times in seconds."""

    # Each listener has its own count, so that a flood on one leaves the others working.
    proxy_connections: int = 2048
    broker_connections: int = 128
    port_connections: int = 256
    exec_commands: int = 48
    """Fewer than the control socket's clients, so that `stop` and `attach` still get in."""

    # So many connections are possible however few file descriptors the other listeners leave.
    proxy_reserved: int = 16
    broker_reserved: int = 32
    port_reserved: int = 2
    exec_reserved: int = 2

    head_size: int = 64 << 10
    head_time: float = 30
    body_pause: float = 60
    lookup_time: float = 15
    connect_time: float = 20

    idle_connections: int = 8
    """How many the broker keeps to the model API. A client of the proxy has one of its own."""
    idle_time: float = 50
    """Load balancers commonly close an idle connection after a minute."""
    crossing_time: float = 2
    """A server's close that comes this soon after a request may have crossed it on the wire."""
    unacknowledged_time: float = 10
    """After this, a kept connection on which the server acknowledges nothing counts as dead."""

    names: int = 16384
    """How many names the box's resolver remembers."""

    held: int = 32
    held_time: float = HELD_SECONDS

    model_request_size: int = 32 << 20
    model_requests_size: int = 128 << 20
    """Of all that the broker holds at one time."""
