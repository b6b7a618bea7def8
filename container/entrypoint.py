"""Process 1 of a container: it runs what the supervisor asks for, reaps, and ends with it.

The supervisor connects once, to the socket named by the first argument. It sends requests, each
a length and a JSON object, with descriptors where they are needed. A reply is the request's
number and one integer, with at most one descriptor. When the connection ends, so does this
process, and the kernel ends the container with it.

Nothing in the box can get in the way of that: process 1 receives no signal that it has no
handler for, and being undumpable it cannot be traced, nor its descriptors reached through /proc.

It runs on the image's Python, which may be as old as 3.9, and uses the standard library alone.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import re
import resource
import select
import signal
import socket
import struct
import sys
import termios

LENGTH = struct.Struct("I")
REPLY = struct.Struct("Ii")
SET_DUMPABLE, SET_SECCOMP, SECCOMP_FILTER = 4, 22, 2
CANNOT_RUN = 126


class Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def prctl(option: int, first: int, second: int = 0) -> None:
    arguments = map(ctypes.c_ulong, (first, second, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def require(program: str, path: str) -> None:
    """Say what the image lacks to run a program. Later it would only be a bare "not found"."""
    candidates = (os.path.join(folder, program) for folder in path.split(":"))
    found = next((each for each in candidates if os.access(each, os.X_OK)), None)
    if found is None:
        sys.exit(f"the image has no {program}")
    with open(found, "rb") as file:
        start = file.read(4096)
    loader = re.match(rb"#! *(\S+)|\x7fELF.*?(/lib[\w/-]*/ld-[\w.-]+)", start, re.DOTALL)
    if loader and not os.path.exists(needed := os.fsdecode(loader[1] or loader[2])):
        sys.exit(f"the image has no {needed}, which {program} needs")


class Init:
    """Each request names one of the methods that start with `do_`."""

    def __init__(self, supervisor: socket.socket) -> None:
        self.supervisor = supervisor
        self.env: dict[str, str] = {}
        self.running: dict[int, int] = {}
        """From a process id to the number of the request that started it."""
        self.main = 0
        self.gate = os.pipe()

    def serve(self) -> None:
        ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            # One child at a time, so that a flood of them cannot hide the supervisor's end.
            patience = 0 if self.reap() else None
            ready = select.select([self.supervisor.fileno(), ended], [], [], patience)[0]
            if ended in ready:
                os.read(ended, 4096)
            if self.supervisor.fileno() in ready:
                self.take_request()

    def take_request(self) -> None:
        header, descriptors, _, _ = socket.recv_fds(self.supervisor, LENGTH.size, 3)
        if not header:
            sys.exit()
        body, length = b"", LENGTH.unpack(header)[0]
        while len(body) < length:
            body += self.supervisor.recv(length - len(body)) or sys.exit()
        request = json.loads(body)
        getattr(self, "do_" + request.pop("do"))(*descriptors, **request)
        for descriptor in descriptors:
            os.close(descriptor)

    def reply(self, number: int, value: int = 0, descriptor: int | None = None) -> None:
        handed = [] if descriptor is None else [descriptor]
        socket.send_fds(self.supervisor, [REPLY.pack(number, value)], handed)
        for each in handed:
            os.close(each)

    def reap(self) -> bool:
        """Whether a child had ended."""
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if pid in self.running:
            code = os.waitstatus_to_exitcode(status)
            self.reply(self.running.pop(pid), code if code >= 0 else 128 - code)
            if pid == self.main:
                self.finish()
        return pid != 0

    def finish(self) -> None:
        """End the box's processes, and exit when the supervisor is done with the cgroup."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with contextlib.suppress(ConnectionError):
            while self.supervisor.recv(4096):
                pass
        sys.exit()

    def do_prepare(
        self,
        *,
        number: int,
        env: dict[str, str],
        workdir: str,
        umask: int,
        files: list[tuple[str, str, int]],
        links: list[tuple[str, str]],
        program: str,
        processes: int | None,
        call_filter: str,
    ) -> None:
        """Finish the box, and hand over its root folder."""
        for target, content, mode in files:
            with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(bytes.fromhex(content))
        for target, points_to in links:
            os.symlink(points_to, target)
        os.chdir(workdir)
        os.umask(umask)
        self.env = {"SHELL": "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", **env}
        for each in ("/bin/sh", program):
            require(each, env["PATH"])
        if processes:
            ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
            limit = processes if ceiling < 0 else min(processes, ceiling)
            resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
        if instructions := bytes.fromhex(call_filter):
            rules = Filter(len(instructions) // 8, instructions)
            prctl(SET_SECCOMP, SECCOMP_FILTER, ctypes.addressof(rules))
        self.reply(number, 0, os.open("/", os.O_PATH))

    def do_socket(
        self, *, number: int, family: int, kind: int = socket.SOCK_STREAM, port: int | None = None
    ) -> None:
        """With a port, it listens there. The reply is the socket, or an errno."""
        try:
            with socket.socket(family, kind) as made:
                if port is not None:
                    made.bind(("127.0.0.1" if family == socket.AF_INET else "::1", port))
                    if kind == socket.SOCK_STREAM:
                        made.listen(socket.SOMAXCONN)
                self.reply(number, 0, made.detach())
        except OSError as error:
            self.reply(number, error.errno or 0)

    def do_run(
        self, *stdio: int, number: int, command: list[str], terminal: bool, main: bool
    ) -> None:
        """The reply is the exit status. The main command waits for `release`."""
        if len(stdio) != 3:
            sys.exit("a security module kept stdin, stdout or stderr from the container")
        try:
            pid = os.fork()
        except OSError:
            with contextlib.suppress(OSError):
                os.write(stdio[2], b"claude-box: the box has reached its limit on processes\n")
            self.reply(number, CANNOT_RUN)
            return
        if pid == 0:
            self.become(command, stdio, terminal, held=main)
        self.running[pid] = number
        if main:
            self.main = pid

    def do_release(self) -> None:
        os.write(self.gate[1], b"\n")

    def do_signal(self, *, process: int, signal_number: int) -> None:
        """Signal the command's process group, or just the command if it has none yet."""
        for pid, started_by in self.running.items():
            if started_by == process:
                os.kill(-pid if os.getpgid(pid) == pid else pid, signal_number)

    def become(
        self, command: list[str], stdio: tuple[int, ...], terminal: bool, held: bool
    ) -> None:
        try:
            for each in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
                signal.signal(each, signal.SIG_DFL)
            os.setsid()
            for at, descriptor in enumerate(stdio):
                os.dup2(descriptor, at)
                os.close(descriptor)
            if terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            if held:
                os.read(self.gate[0], 1)
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "claude-box", *command], self.env)
        except (OSError, ValueError) as error:
            print(f"claude-box: cannot run {command[0]}: {error}", file=sys.stderr, flush=True)
        finally:
            os._exit(CANNOT_RUN)


def main(address: str) -> None:
    if sys.version_info[:2] < (3, 9):  # noqa: UP036
        sys.exit("the image's python3 is older than 3.9")
    if os.getpid() != 1:
        sys.exit("the engine put another process before the entry point")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    prctl(SET_DUMPABLE, 0)
    # It listens, and does not connect, because SELinux lets no container connect to the host.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        # Only the supervisor holds stdin open, so its end means that nobody will connect.
        if 0 in select.select([0, listener.fileno()], [], [])[0]:
            return
        supervisor = listener.accept()[0]
    try:
        Init(supervisor).serve()
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
