"""A running container. The engine only makes it; all else goes through the entry point.

The command gets the supervisor's own descriptors, so no byte, signal or resize passes through
the engine, and its environment is in no argument, file or `inspect`.
"""

import contextlib
import errno
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path

from claude_box.engines import netlink, redirect, seccomp
from claude_box.engines.cgroups import memory_cgroup, oom_kills
from claude_box.engines.children import Handle
from claude_box.engines.container import redirect_helper, staging
from claude_box.engines.container.abilities import Abilities
from claude_box.engines.container.arguments import SOCKET, container_name
from claude_box.engines.container.client import Client, quoted
from claude_box.engines.container.connection import InitConnection, PendingCall
from claude_box.engines.container.mounts import ContainerMounts, mount_points
from claude_box.engines.interface import BoxSpec, Meanwhile, Process, Redirect, Shortfall, Stdio
from claude_box.engines.namespaces import Namespaces, read_link
from claude_box.engines.pausing import Pauser
from claude_box.errors import EXIT_NO_BOX, BoxError
from claude_box.policy.layout import File, Link
from claude_box.policy.plan import PROXY_PORT

_KILLED = 128 + signal.SIGKILL
_REMOVAL_SECONDS = 20
_NEEDS = "An image for a box needs /bin/sh, python3 3.9 or later with ctypes, and glibc."
_ABOUT_THE_IMAGE = ("the image", "python3", "ModuleNotFoundError", "SyntaxError")


@dataclass(frozen=True)
class Recipe:
    """All that one container is made from."""

    spec: BoxSpec
    mounts: ContainerMounts
    env: Mapping[str, str]
    image: str
    arguments: list[str]
    meeting: Path
    shortfalls: tuple[Shortfall, ...]


@dataclass(frozen=True)
class ContainerCommand:
    connection: InitConnection
    call: PendingCall

    async def wait(self) -> int:
        status = (await self.connection.finish(self.call)).value
        if status is None:
            return _KILLED
        return status if 0 <= status <= 255 else EXIT_NO_BOX

    def signal(self, number: int) -> None:
        if not self.call.done.is_set():
            self.connection.tell("signal", process=self.call.number, signal_number=number)


class ContainerBox:
    def __init__(self, client: Client, abilities: Abilities, recipe: Recipe) -> None:
        self.shortfalls = recipe.shortfalls
        self.listeners: dict[int, socket.socket] = {}
        self.redirect: Redirect | None = None
        self._client, self._abilities, self._recipe = client, abilities, recipe
        self._cleanup = contextlib.ExitStack()
        self._init: Handle | None = None
        self._cgroup: Path | None = None
        self._out_of_memory = False
        self._namespaces: Namespaces | None = None
        self._pauser = Pauser(self.kill)

    def make(self, stdio: Stdio, meanwhile: Meanwhile) -> None:
        recipe = self._recipe
        self._meet(meanwhile)
        self._root = self._prepare()
        self._cleanup.callback(os.close, self._root)
        assert self._init
        self._pauser.attach(self._init, self._root)
        points = mount_points(self._connection.pid)
        staging.confirm(recipe.mounts, self._root, points)
        for path in recipe.mounts.files:  # The mounts keep them, for just as long as the box.
            path.unlink()
        # Nothing can be made in a folder that has been removed, so the box cannot write there.
        shutil.rmtree(recipe.meeting)
        if self._abilities.can_enter:
            self._namespaces = Namespaces(self._connection.pid)
            self._cleanup.callback(self._namespaces.close)
            if os.getuid() == 0 and not self._abilities.rootless:
                # The host's own device files, and /proc's settings: their owner is the box's user.
                inside = Path(f"/proc/self/fd/{self._root}")
                devices = [each for each in points if (inside / each[1:]).is_char_device()]
                self._namespaces.make_read_only([*devices, "/proc"])
        self.listeners = {port: self._listen(port) for port in recipe.spec.ports}
        try:
            self.redirect = self._redirect()
        except BoxError as error:
            self.shortfalls += (redirect.shortfall(error.lines[0]),)
        self._command = self._run(recipe.spec.command, stdio, main=True)

    def _listen(
        self,
        port: int,
        family: socket.AddressFamily = socket.AF_INET,
        kind: socket.SocketKind = socket.SOCK_STREAM,
    ) -> socket.socket:
        call = self._connection.call("socket", family=family, kind=kind, port=port)
        self._connection.block_on(call)
        listener = handed_socket(call, family, f"listen on port {port} in the box", kind)
        return self._cleanup.enter_context(listener)

    def _redirect(self) -> Redirect:
        resolver, ipv6 = self._listen(PROXY_PORT, kind=socket.SOCK_DGRAM), None
        with contextlib.suppress(BoxError):  # The host or the engine has turned IPv6 off.
            ipv6 = self._listen(PROXY_PORT, socket.AF_INET6)
        requests = redirect.requests(ipv6=ipv6 is not None)
        if self._namespaces:
            self._namespaces.in_network(lambda: netlink.send(requests), "redirect them")
        else:
            name, image = container_name(self._recipe.spec), self._recipe.image
            redirect_helper.send(requests, self._client, name, image, self._cleanup)
        return Redirect(resolver, ipv6)

    def _meet(self, meanwhile: Meanwhile) -> None:
        """Start the container and connect to its entry point."""
        meeting = self._recipe.meeting
        meeting.mkdir(mode=0o700)
        staging.stage(self._recipe.mounts)
        self._complaints = self._cleanup.enter_context(
            open(os.memfd_create("complaints"), errors="replace")  # noqa: SIM115
        )
        self._engine = subprocess.Popen(
            [self._client.program, *self._recipe.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            env=self._client.env,
            cwd="/",
            start_new_session=True,
        )
        self._cleanup.callback(self._end)
        meanwhile()
        assert self._engine.stdout
        if self._engine.stdout.readline(80) != b"ready\n":
            raise self._failure()
        self._connection = self._cleanup.enter_context(
            contextlib.closing(InitConnection(meeting / SOCKET))
        )
        if self._connection.pid == 0:
            raise BoxError(
                f"{self._client.name} runs its containers outside the one that claude-box is in",
                "That is not supported yet. Run claude-box on the host.",
            )
        self._init = Handle(self._connection.pid)
        self._cleanup.callback(self.kill)
        if "memory" in self._abilities.limits:  # Otherwise it is in its caller's cgroup.
            self._cgroup = memory_cgroup(self._init.pid)

    def _prepare(self) -> int:
        spec, inside = self._recipe.spec, self._recipe.mounts.inside
        os.umask(umask := os.umask(0o077))
        call = self._connection.call(
            "prepare",
            env=self._recipe.env,
            workdir=spec.workdir,
            umask=umask,
            files=[
                (each.target, each.content.hex(), 0o700 if each.executable else 0o600)
                for each in inside
                if isinstance(each, File)
            ],
            links=[(each.target, each.points_to) for each in inside if isinstance(each, Link)],
            program=spec.command[0],
            processes=self._abilities.process_limit(spec.limits),
            call_filter=(seccomp.program() or b"").hex(),
        )
        if (root := self._connection.block_on(call).descriptor) is None:
            if call.value == errno.EMFILE:
                raise OSError(call.value, os.strerror(call.value))
            raise self._failure()
        return root

    def _failure(self) -> BoxError:
        self._end()
        self._complaints.seek(0)
        said = self._complaints.read().strip() or "it ended without a message"
        hint = (_NEEDS,) if any(words in said for words in _ABOUT_THE_IMAGE) else ()
        return BoxError(f"{self._client.name} could not make a box", *quoted(said), *hint)

    def _run(
        self, command: tuple[str, ...], stdio: Stdio, *, main: bool = False
    ) -> ContainerCommand:
        handed = (stdio.stdin, stdio.stdout, stdio.stderr)
        call = self._connection.call(
            "run", handed, command=command, terminal=stdio.terminal, main=main
        )
        return ContainerCommand(self._connection, call)

    def release(self) -> None:
        self._connection.tell("release")

    async def wait(self) -> int:
        status = await self._command.wait()
        self.kill()
        return status

    def signal(self, number: int) -> None:
        self._command.signal(number)

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process:
        await self._pauser.admit()
        return self._run(command, stdio)

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        call = await self._connection.finish(self._connection.call("socket", family=family))
        return handed_socket(call, family, "make a socket in the box")

    def read_link(self, path: str) -> str | None:
        return read_link(self._root, path)

    def cover(self, source: Path, target: str) -> None:
        if self._namespaces is None:
            raise BoxError(f"cannot mount over {target}: only root can, in a Docker container")
        for route in self._recipe.mounts.routes(target):
            self._namespaces.cover(source, route)

    def pause(self) -> None:
        self._pauser.pause()

    def resume(self) -> None:
        self._pauser.resume()

    def progress(self) -> Hashable | None:
        return self._pauser.progress()

    @property
    def out_of_memory(self) -> bool:
        return self._out_of_memory or bool(self._cgroup and oom_kills(self._cgroup))

    def kill(self) -> None:
        self._out_of_memory = self.out_of_memory  # The cgroup goes with the container.
        if self._init:
            self._init.signal(signal.SIGKILL)
        self._pauser.killed()

    def close(self) -> None:
        self._cleanup.close()

    def _end(self) -> None:
        """Wait for the engine to remove the container, as it does once process 1 has ended."""
        assert self._engine.stdin
        assert self._engine.stdout
        self._engine.stdin.close()
        try:
            self._engine.wait(_REMOVAL_SECONDS)
        except subprocess.TimeoutExpired:
            self._engine.kill()
            self._engine.wait()
            self._client.ask("rm", "--force", container_name(self._recipe.spec))
        self._engine.stdout.close()


def handed_socket(
    call: PendingCall,
    family: socket.AddressFamily,
    doing: str,
    kind: socket.SocketKind = socket.SOCK_STREAM,
) -> socket.socket:
    if call.descriptor is None:
        is_errno = call.value is not None and call.value > 0
        reason = os.strerror(call.value or 0) if is_errno else "the box has ended"
        raise BoxError(f"cannot {doing}: {reason}")
    try:
        made = socket.socket(fileno=call.descriptor)
    except OSError:
        os.close(call.descriptor)
    else:
        if (made.family, made.type) == (family, kind):
            return made
        made.close()
    raise BoxError(f"cannot {doing}: the box handed over something else")
