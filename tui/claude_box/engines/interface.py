"""What every engine does. Nothing outside this package asks which one is running."""

import socket
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from claude_box.errors import BoxError
from claude_box.frozen import Frozen
from claude_box.policy.layout import Placement
from claude_box.policy.plan import Limits


class BoxSpec(Frozen, eq=False, repr=False):
    """Describes a box. The engine adds a read-only system, /proc, /dev, an empty /tmp and home."""

    name: str
    """Unique to the session."""
    folder: Path
    """Private and empty, for the engine's own files. The session removes it."""
    home: str
    workdir: str
    placements: tuple[Placement, ...]
    """Parents first, one to a target."""
    command: tuple[str, ...]
    env: Mapping[str, str]
    """May hold a credential, so it never goes on a command line. It has no PATH by default."""
    path: tuple[str, ...]
    """Folders that come before the system's on PATH."""
    limits: Limits
    ports: tuple[int, ...]
    """Where the supervisor listens on the box's 127.0.0.1."""


class Stdio(NamedTuple):
    """Descriptors that the caller keeps and closes. With `terminal`, all are one pty's slave."""

    stdin: int
    stdout: int
    stderr: int
    terminal: bool = False


Meanwhile = Callable[[], object]
"""The caller's own work, done while it would only wait for the engine's program."""

LASTING_GUARDS = "lasting-guards"
"""The shortfall of a box whose `cover` never works."""
NO_REDIRECT = "transparent-connections"
"""The shortfall of a box whose `redirect` could not be set up."""
_PROXY_ONLY = "programs that ignore HTTPS_PROXY (ssh, Java, Node, database clients) have no network"


class Shortfall(Frozen):
    """A promise that cannot be kept here."""

    name: str
    """A stable id, such as `memory-limit` or `pids-limit`."""
    reason: str


class Redirect(NamedTuple):
    """Where a box's traffic to the outside arrives, besides the proxy port's listener."""

    resolver: socket.socket
    """A UDP socket that gets the box's DNS queries."""
    ipv6: socket.socket | None = None
    """The proxy port's listener on ::1, if the box has IPv6."""


class Process(Protocol):
    async def wait(self) -> int:
        """The exit status, as a shell gives it: 128 + N after signal N."""

    def signal(self, number: int) -> None:
        """Does nothing once the process has ended."""


class BasicBox(Process, Protocol):
    """What an engine must provide of a box. As a process, a box is its command."""

    @property
    def listeners(self) -> Mapping[int, socket.socket]:
        """A listening socket inside the box's network for each of the specification's ports."""

    @property
    def shortfalls(self) -> tuple[Shortfall, ...]: ...

    def release(self) -> None:
        """Start the command. Until now nothing has run in the box."""

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process:
        """Run another command under the same confinement, with the same environment."""

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """An unconnected TCP socket inside the box's network."""

    def read_link(self, path: str) -> str | None:
        """What a symlink in the box points to, or None. No parent of `path` is a symlink."""

    def cover(self, source: Path, target: str) -> None:
        """Bind a host file, folder or symlink, read-only, in the running box. Raises BoxError."""

    def kill(self) -> None:
        """End every process in the box now."""

    def close(self) -> None:
        """Kill the box and free all that it holds. Safe to call twice."""


class Box(BasicBox, Protocol):
    """A box that is made. The members below are optional: each has a safe default."""

    def pause(self) -> None:
        """Return once no process of the box runs. Calls nest, and `spawn` waits meanwhile.

        A box that cannot be paused is killed, and BoxError says why.
        """
        self.kill()
        raise BoxError("the box could not be paused, so it was ended: its engine has no pause")

    def resume(self) -> None:
        """Undo one `pause`. A process that was stopped before the pause stays stopped."""
        return

    def progress(self) -> Hashable | None:
        """Two equal values prove that nothing ran between the calls. None proves nothing."""
        return None

    @property
    def out_of_memory(self) -> bool:
        """Whether the kernel has killed a process of the box for memory. Ask before `close`."""
        return False

    @property
    def redirect(self) -> Redirect | None:
        """None if only programs that use the proxy variables reach the gateway."""
        return None


class _WithDefaults:
    def __init__(self, box: BasicBox) -> None:
        self._box = box

    def __getattr__(self, name: str) -> object:
        if hasattr(self._box, name) or name not in vars(Box):
            return getattr(self._box, name)
        return vars(Box)[name].__get__(self._box)


def with_defaults(box: BasicBox) -> Box:
    """The box, with the default for each optional member that its engine left out."""
    return cast(Box, _WithDefaults(box))


def no_redirect(cause: str) -> Shortfall:
    return Shortfall(NO_REDIRECT, f"{_PROXY_ONLY}: {cause}")


def shortfalls_of(box: Box) -> tuple[Shortfall, ...]:
    """The box's own shortfalls, and that of an engine which knows nothing of `redirect`."""
    if box.redirect or any(each.name == NO_REDIRECT for each in box.shortfalls):
        return box.shortfalls
    return (*box.shortfalls, no_redirect("this engine does not redirect their connections"))


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def uses_host_system(self) -> bool:
        """The box has the host's programs and libraries, so the host's toolchains can run."""

    @property
    def shortfalls(self) -> tuple[Shortfall, ...]:
        """What is known before any box is made."""

    def check(self) -> str:
        """Return the version if this engine works here. Raise BoxError, with the fix, if not."""

    def command_line(self, spec: BoxSpec) -> list[str]:
        """For `--dry-run`: it changes nothing and shows no value from the environment."""

    def start(self, spec: BoxSpec, stdio: Stdio, meanwhile: Meanwhile = ...) -> BasicBox:
        """Make the box and hold its command. Raises BoxError.

        The box ends when the calling process does, even by SIGKILL.
        """
