"""The default engine: the host's own system, read-only, in fresh namespaces."""

import contextlib
import os
import re
import select
import signal
import socket
import stat
import struct
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from claude_box.engines import cgroups, children, namespaces, redirect, seccomp, sysfs
from claude_box.engines.bwrap_options import Options, environment, options, other_routes
from claude_box.engines.cgroups import Limiter
from claude_box.engines.children import ChildHandle, Handle
from claude_box.engines.diagnosis import INSTALL, explain, naming_a_full_table
from claude_box.engines.interface import BoxSpec, Meanwhile, Process, Redirect, Shortfall, Stdio
from claude_box.engines.pausing import Pauser
from claude_box.errors import BoxError
from claude_box.host.programs import find_program
from claude_box.policy.plan import Limits

START_SECONDS = 60
_OLDEST = (0, 5)
"""The first version with `--perms`."""

# Tells the supervisor that the box is made, then waits for its word. If the supervisor dies
# first, the read fails and the command never runs. Descriptor 4 is the command's stderr.
_GATE = 'echo >&3 && read -r _ <&3 && exec "$@" 2>&4 3>&- 4>&-'
_OPTIONS_DESCRIPTOR = "5"
_DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))
_CREDENTIALS = struct.Struct("3i")


class Bubblewrap:
    name = "bubblewrap"
    uses_host_system = True

    def __init__(
        self,
        untrusted: tuple[Path, ...] = (),
        limits: Limits | None = None,
        during_check: Meanwhile = lambda: None,
    ) -> None:
        self._untrusted, self._limits, self._during_check = untrusted, limits, during_check

    @cached_property
    def _program(self) -> str:
        if found := find_program("bwrap", self._untrusted):
            return str(found)
        raise BoxError("bubblewrap is not installed", INSTALL)

    @property
    def _setsid(self) -> str:
        """The system's setsid. It runs before the guards start, so not from the box's PATH."""
        for usual in filter(os.path.exists, ("/usr/bin/setsid", "/bin/setsid")):
            return usual
        if found := find_program("setsid", self._untrusted):  # As in a Nix store.
            return str(found.resolve())
        raise BoxError("setsid is not installed", "Install util-linux with your package manager.")

    @cached_property
    def _can_disable_userns(self) -> bool:
        """Whether `--disable-userns` works. It needs version 0.8, and no setuid bit."""
        is_setuid = os.stat(self._program).st_mode & stat.S_ISUID
        return not is_setuid and _numbers(self._version) >= (0, 8)

    @property
    def shortfalls(self) -> tuple[Shortfall, ...]:
        limits = cgroups.foreseen(self._limits, self._untrusted) if self._limits else ()
        return (*_kernel_shortfalls(), *limits)

    def check(self) -> str:
        return self._version

    @cached_property
    def _version(self) -> str:
        """bwrap's version, asked inside a trial box to show that one can be made."""
        trial = ["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc"]
        command = [self._program, *trial, self._program, "--version"]
        status, output = children.capture(command, self._during_check)
        if status != 0:
            raise explain(output)
        version = output.split()[-1]
        if _numbers(version) < _OLDEST:
            raise BoxError(
                f"bubblewrap {version} is too old",
                f"claude-box needs {_OLDEST[0]}.{_OLDEST[1]} or later. "
                "Upgrade it, or use --engine podman or --engine docker.",
            )
        return version

    def command_line(self, spec: BoxSpec) -> list[str]:
        words = options(spec, disable_userns=self._can_disable_userns).words
        return [self._program, *words, "--", *spec.command]

    @naming_a_full_table()
    def start(
        self, spec: BoxSpec, stdio: Stdio, meanwhile: Meanwhile = lambda: None
    ) -> "BubblewrapBox":
        made = options(spec, disable_userns=self._can_disable_userns)
        for path, file in made.files.items():
            path.write_bytes(file.content)
            path.chmod(0o555 if file.executable else 0o444)
        command = [
            *(self._program, "--args", _OPTIONS_DESCRIPTOR, "--"),
            # The pty becomes the command's terminal and not bwrap's, or Ctrl-C would end the box.
            *((self._setsid, "--wait", "--ctty") if stdio.terminal else ()),
            *("/bin/sh", "-c", _GATE, "claude-box", *spec.command),
        ]
        box = BubblewrapBox(spec, made, _kernel_shortfalls())
        try:
            box.make(command, stdio, self._untrusted, meanwhile)
        except BaseException:
            box.close()
            raise
        return box


class BubblewrapBox:
    def __init__(self, spec: BoxSpec, made: Options, shortfalls: tuple[Shortfall, ...]) -> None:
        self.shortfalls = shortfalls
        self.listeners: Mapping[int, socket.socket] = {}
        self.redirect: Redirect | None = None
        self._spec, self._options = spec, made
        self._limiter = Limiter(spec.name, spec.limits)
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self._limiter.close)
        self._processes: list[Handle] = []
        self._pauser = Pauser(self.kill)

    def make(
        self, command: list[str], stdio: Stdio, untrusted: tuple[Path, ...], meanwhile: Meanwhile
    ) -> None:
        pid = self._run_to_gate([*self._limiter.prefix(untrusted), *command], stdio, meanwhile)
        # The command, what started it, and last the box's pid 1.
        inside = [pid]
        while (parent := _parent(inside[-1])) != self._bwrap.pid:
            inside.append(parent)
        self._processes = [Handle(each) for each in inside]
        self._namespaces = namespaces.Namespaces(pid)
        self._cleanup.callback(self._namespaces.close)
        self._pauser.attach(self._processes[-1], self._namespaces.root)
        self.shortfalls += self._limiter.impose(inside)
        has_limit = self._spec.limits.memory and all(
            s.name != "memory-limit" for s in self.shortfalls
        )
        shown = sysfs.memory_limit(pid) if has_limit else None
        # These are the host's own device files, and root owns them.
        devices = _DEVICES if os.getuid() == 0 else ()
        self.listeners, redirected = self._namespaces.set_up(self._spec.ports, devices, shown)
        for listener in (*self.listeners.values(), *redirected):
            self._cleanup.enter_context(listener)
        if redirected:
            self.redirect = Redirect(*redirected)
        else:
            self.shortfalls += (redirect.shortfall(),)

    def _run_to_gate(self, command: list[str], stdio: Stdio, meanwhile: Meanwhile) -> int:
        """Start bwrap, and return the process id of the waiting command."""
        words = list(self._options.words)
        for name, value in environment(self._spec).items():
            words += ["--setenv", name, value]
        if any("\0" in word for word in words):
            raise BoxError("a path or a variable for the box has a NUL byte in it")
        listed = b"".join(os.fsencode(word) + b"\0" for word in words)
        self._gate, gate = socket.socketpair()
        self._cleanup.enter_context(self._gate)
        self._gate.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        reader, errors = os.pipe()
        with open(reader, "rb") as complaints:
            handed = [errors, gate.detach(), os.dup(stdio.stderr)]
            handed += map(_in_memory, (listed, *self._options.inputs))
            try:
                self._bwrap = ChildHandle(
                    children.start(command, (stdio.stdin, stdio.stdout, *handed))
                )
            finally:
                for descriptor in handed:
                    os.close(descriptor)
            self._cleanup.callback(self._end)
            meanwhile()
            if not _is_readable((self._gate, self._bwrap), START_SECONDS):
                raise BoxError(f"bubblewrap made no box in {START_SECONDS} s")
            ready = b""
            if _is_readable((self._gate,), 0):
                ready, sender, _, _ = self._gate.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
            if not ready:
                self._kill_group()
                os.set_blocking(reader, False)
                raise explain((complaints.read() or b"").decode(errors="replace"))
        return int(_CREDENTIALS.unpack(sender[0][2])[0])

    def release(self) -> None:
        with self._gate, contextlib.suppress(BrokenPipeError):
            self._gate.send(b"\n")

    async def wait(self) -> int:
        return await self._bwrap.wait()

    def signal(self, number: int) -> None:
        """Signal the command's whole process group, as a terminal would."""
        command = self._processes[0]
        with contextlib.suppress(ProcessLookupError):
            group = os.getpgid(command.pid)
            signal.pidfd_send_signal(command.fileno(), 0)  # The id is still the command's.
            os.killpg(group, number)

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process:
        from claude_box.engines.joining import Joiner

        await self._pauser.admit()
        env = environment(self._spec)
        return Joiner(self._namespaces, self._limiter, env, self._spec.workdir).run(command, stdio)

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        return self._namespaces.new_socket(family)

    def read_link(self, path: str) -> str | None:
        return self._namespaces.read_link(path)

    def cover(self, source: Path, target: str) -> None:
        for route in (target, *other_routes(target, self._options.aliases)):
            self._namespaces.cover(source, route)

    def pause(self) -> None:
        self._pauser.pause()

    def resume(self) -> None:
        self._pauser.resume()

    def progress(self) -> Hashable | None:
        return self._pauser.progress()

    @property
    def out_of_memory(self) -> bool:
        return self._limiter.out_of_memory

    def kill(self) -> None:
        # The kernel ends a pid namespace with its pid 1, whatever the box has done to that.
        for process in (*self._processes[-1:], self._bwrap):
            process.signal(signal.SIGKILL)
        self._pauser.killed()

    def close(self) -> None:
        self._cleanup.close()

    def _end(self) -> None:
        self.kill()
        self._bwrap.reap()
        if self._processes:
            _is_readable(self._processes[-1:], 2)

    def _kill_group(self) -> None:
        """Kill bwrap's child too, which waits for ever if bwrap died just after forking it."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._bwrap.pid, signal.SIGKILL)


def _kernel_shortfalls() -> tuple[Shortfall, ...]:
    return (*seccomp.shortfalls(), *namespaces.shortfalls(can_enter=True))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _is_readable(sources: Iterable[socket.socket | Handle], seconds: float) -> bool:
    poller = select.poll()
    for source in sources:
        poller.register(source, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def _in_memory(content: bytes) -> int:
    descriptor = os.memfd_create("claude-box")
    os.pwrite(descriptor, content, 0)
    return descriptor


def _parent(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
