"""Acts inside a running box's namespaces, from a short-lived child of the supervisor.

The user who made a user namespace has every capability in it, so none of this needs root.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

from claude_box.engines import redirect
from claude_box.engines.interface import LASTING_GUARDS, Shortfall
from claude_box.errors import BoxError
from claude_box.policy.layout import Bind

libc = ctypes.CDLL(None, use_errno=True)

_NS_GET_USERNS = 0xB701
_AT_FDCWD, _AT_EMPTY_PATH = -100, 0x1000
# These calls have one number on every architecture.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_OPEN_TREE_CLONE = 1
_AT_SYMLINK_NOFOLLOW = 0x100
_MOVE_MOUNT_EMPTY_PATHS = 0x04 | 0x40
_READ_ONLY, _NO_SUID, _NO_DEVICES = 1, 2, 4
_MS_REMOUNT, _MS_BIND = 0x20, 0x1000
_CLONE_NEWNS = 0x20000
_KINDS = ("user", "mnt", "net", "pid", "ipc", "uts")


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def shortfalls(*, can_enter: bool) -> tuple[Shortfall, ...]:
    """`can_enter` says that the supervisor has the right to enter the box's namespaces."""
    libc.syscall(_MOUNT_SETATTR, -1, None, -1, None, 0)
    if ctypes.get_errno() == errno.ENOSYS:
        where = "before Linux 5.12"
    elif not can_enter:
        where = "under docker"
    else:
        return ()
    reason = (
        f"{where}, the session ends when the host replaces a hidden or protected file (an "
        "editor's save, `git config`) or opens a hidden one in an editor"
    )
    return (Shortfall(LASTING_GUARDS, reason),)


def read_link(root: int, path: str) -> str | None:
    """`root` is a descriptor of the box's root folder."""
    try:
        return os.readlink(path.lstrip("/"), dir_fd=root)
    except (OSError, ValueError):
        return None


def in_child(work: Callable[[], Sequence[int]], doing: str) -> list[int]:
    """Run `work` in a fork and return the descriptors that it returns. It must import nothing."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        if (pid := os.fork()) == 0:
            try:
                rights = b"".join(bytes(ctypes.c_int(fd)) for fd in work())
                theirs.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
            except OSError as error:
                theirs.send(str(error.strerror or error).encode())
            finally:
                os._exit(0)
        theirs.close()
        reply, descriptors, flags, _ = socket.recv_fds(ours, 1024, 253)
        os.waitpid(pid, 0)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if flags & socket.MSG_CTRUNC:  # The kernel drops the descriptors that do not fit.
        for descriptor in descriptors:
            os.close(descriptor)
        raise BoxError(f"cannot {doing}: {os.strerror(errno.EMFILE)}")
    if reply != b"\0":
        raise BoxError(f"cannot {doing}: {reply.decode() or 'the helper process failed'}")
    return descriptors


class Namespaces:
    """The namespaces of a box's process, held open in case that process ends or leaves them."""

    def __init__(self, pid: int) -> None:
        self._held = {kind: os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in _KINDS}
        self._held["owner"] = fcntl.ioctl(self._held["net"], _NS_GET_USERNS)
        self._held["root"] = os.open(f"/proc/{pid}/root", os.O_PATH)

    @property
    def root(self) -> int:
        """A descriptor of the box's root folder."""
        return self._held["root"]

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])

    def join(self, *kinds: str) -> None:
        """Enter these, in a child process. "owner" is the user namespace that owns the rest."""
        user = os.stat("/proc/self/ns/user")
        for kind in kinds:
            wanted = os.fstat(self._held[kind])
            if not os.path.samestat(user, wanted):  # Joining one's own is an error.
                checked(libc.setns(self._held[kind], 0))
            if kind == "owner":
                user = wanted

    def set_up(
        self, ports: Sequence[int], devices: Sequence[str], shown: Bind | None = None
    ) -> tuple[dict[int, socket.socket], list[socket.socket]]:
        """Listen on these ports, redirect the network and make devices read-only, in one fork.

        `shown` is mounted as by `cover`, if the kernel can do that.
        Returns the listeners, and the sockets of `redirect.set_up`.
        """

        def work() -> list[int]:
            self.join("owner", "net")
            listeners = [
                socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN).detach()
                for port in ports
            ]
            with contextlib.suppress(OSError):  # As in a container, a dev server may use port 80.
                Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_bytes(b"0")
            redirected = [each.detach() for each in redirect.set_up()]
            tree = None
            with contextlib.suppress(OSError):  # Before Linux 5.12.
                tree = _read_only_copy(shown.source) if shown else None
            self._remount(devices)
            if shown and tree is not None:
                with contextlib.suppress(OSError):
                    _attach(tree, shown.target)
            return listeners + redirected

        made = [socket.socket(fileno=each) for each in in_child(work, "set the box up")]
        return dict(zip(ports, made, strict=False)), made[len(ports) :]

    def in_network(
        self, work: Callable[[], Sequence[socket.socket] | None], doing: str
    ) -> list[socket.socket]:
        """Run `work` in the box's network. The sockets that it returns stay there."""

        def entered() -> list[int]:
            self.join("owner", "net")
            return [each.detach() for each in work() or ()]

        return [socket.socket(fileno=each) for each in in_child(entered, doing)]

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        return self.in_network(lambda: [socket.socket(family)], "enter the box's network")[0]

    def read_link(self, path: str) -> str | None:
        return read_link(self.root, path)

    def cover(self, source: Path, target: str) -> None:
        """Bind a resolved host path read-only over a path in the box. Needs Linux 5.12."""

        def mount() -> list[int]:
            self.join("owner")
            tree = _read_only_copy(source)
            self.join("mnt")
            _attach(tree, target)
            return []

        in_child(mount, f"mount over {target}")

    def make_read_only(self, devices: Sequence[str]) -> None:
        """Remount devices read-only. They still work, but their mode cannot be changed."""

        in_child(lambda: self._remount(devices), "protect the box's devices")

    def _remount(self, devices: Sequence[str]) -> list[int]:
        self.join("owner", "mnt")
        for device in devices:
            kept = os.statvfs(device).f_flag & (os.ST_NOSUID | os.ST_NOEXEC)
            flags = ctypes.c_ulong(_MS_REMOUNT | _MS_BIND | _READ_ONLY | kept)
            checked(libc.mount(None, os.fsencode(device), None, flags, None))
        return []


def _read_only_copy(source: Path) -> int:
    """Return a mount of a host path that is attached nowhere. Call it in a child process."""
    # A mount can only be copied in a namespace that one has the rights over.
    checked(libc.unshare(_CLONE_NEWNS))
    tree = checked(libc.syscall(_OPEN_TREE, _AT_FDCWD, _open_path(source), _OPEN_TREE_CLONE))
    wanted = (ctypes.c_uint64 * 4)(_READ_ONLY | _NO_SUID | _NO_DEVICES)
    size = ctypes.c_size_t(ctypes.sizeof(wanted))
    checked(libc.syscall(_MOUNT_SETATTR, tree, b"", _AT_EMPTY_PATH, wanted, size))
    return tree


def _attach(tree: int, target: str) -> None:
    checked(libc.syscall(_MOVE_MOUNT, tree, b"", _handle(target), b"", _MOVE_MOUNT_EMPTY_PATHS))


def _handle(path: str | Path) -> int:
    """Open a path as O_PATH would, without the inotify event that older kernels send for that."""
    return checked(libc.syscall(_OPEN_TREE, _AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW))


def _open_path(source: Path) -> bytes:
    """A /proc name for the file. A path through a symlink, which a box may plant, is refused.

    A symlink at the path's end is named itself. Once mounted, it is resolved inside the box.
    """
    descriptor = _handle(source)
    name = f"/proc/self/fd/{descriptor}"
    if os.readlink(name) != str(source):
        raise OSError(f"{source} is reached through a symlink")
    return name.encode()
