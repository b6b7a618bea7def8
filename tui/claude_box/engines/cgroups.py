"""Memory and process limits for a bubblewrap box, by whichever means the host has."""

import contextlib
import math
import os
import resource
from collections.abc import Sequence
from pathlib import Path

from claude_box.engines.interface import Shortfall
from claude_box.host import systemd
from claude_box.policy.plan import Limits

NO_SWAP_LIMIT = Shortfall("swap-limit", "no swap limit: this kernel does not account for swap")

_ROOT = Path("/sys/fs/cgroup")
_PREFIX = "claude-box-"
# A thread that moves itself takes no global lock. Moving another process can take 20 ms.
_ENTER = 'while [ "$1" != -- ]; do echo 0 >"$1"; shift; done; shift; exec /usr/bin/env -i "$@"'
# systemd removes a scope, and its count of kills, as soon as it is empty. So a process outside the
# box stays in it until the supervisor closes a pipe. It keeps none of the box's streams open.
_HOLD_SCOPE = (
    '(trap "" HUP INT QUIT TERM; read -r _ <"$1") >&- 2>&- 3>&- 4>&- & '
    'shift; exec /usr/bin/env -i "$@"'
)
_KILL_COUNT_FILES = ("memory.events", "memory.oom_control")
_SWAP_FILES = ("memory.memsw.limit_in_bytes", "memory.swap.max")
_V1_FILES = {
    "memory": ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes"),
    "pids": ("pids.max",),
}


def _cgroup(pid: int | str, controller: str) -> Path | None:
    """A process's folder for a version 1 controller, or with "" in the unified hierarchy."""
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return _ROOT / controller / path.lstrip("/")
    return None


def memory_cgroup(pid: int) -> Path | None:
    """The cgroup that accounts for a process's memory, under either version."""
    return _cgroup(pid, "memory") or _cgroup(pid, "")


def oom_kills(cgroup: Path) -> int:
    """How many of the cgroup's processes the kernel has killed for memory. 0 once it is gone."""
    for name in _KILL_COUNT_FILES:
        with contextlib.suppress(OSError, KeyError):
            counts = dict(map(str.split, (cgroup / name).read_text().splitlines()))
            return int(counts["oom_kill"])
    return 0


def foreseen(limits: Limits, untrusted: Sequence[Path]) -> tuple[Shortfall, ...]:
    """The limits that a box would lack, as far as that is known without making a cgroup."""
    has_scopes = _is_unified() and systemd.find_manager(untrusted) is not None

    def can_hold(controller: str, value: int) -> bool:
        if parent := _cgroup("self", controller):
            return os.access(parent, os.W_OK)
        return has_scopes or _unified_limit("self", controller) <= value

    return tuple(
        _lacking(controller, has_scopes)
        for controller, value in _wanted(limits).items()
        if not (can_hold(controller, value) or _has_rlimit(controller))
    )


def dead_manager() -> str:
    """Why a limit is lacking, and the fix."""
    fix = f"sudo systemctl restart user@{os.getuid()}"
    return f"systemd's user manager does not answer. Start it: {fix}"


def _wanted(limits: Limits) -> dict[str, int]:
    values = {"memory": limits.memory, "pids": limits.pids}
    return {controller: value for controller, value in values.items() if value}


def _is_unified() -> bool:
    return (_ROOT / "cgroup.controllers").exists()


def _unified_limit(pid: int | str, controller: str) -> float:
    try:
        return int(((_cgroup(pid, "") or _ROOT) / f"{controller}.max").read_text())
    except (OSError, ValueError):  # No such controller, or "max".
        return math.inf


def _has_rlimit(controller: str) -> bool:
    """RLIMIT_NPROC counts inside the box's user namespace alone. The kernel exempts root."""
    return controller == "pids" and os.getuid() != 0


def _lacking(controller: str, has_scopes: bool) -> Shortfall:
    why = f"this user has no {controller} cgroup here"
    if not has_scopes and os.getuid() != 0 and _is_unified() and systemd.has_manager_socket():
        why = dead_manager()
    return Shortfall(f"{controller}-limit", f"no {controller} limit: {why}")


class Limiter:
    """Puts the processes of a box under its limits, and finds out which of them hold."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._name = f"{_PREFIX}{os.getpid()}-{name}"
        self._limits = limits
        self._wanted = _wanted(limits)
        self._joined: dict[str, Path] = {}
        self._manager: systemd.Manager | None = None
        self._hold: tuple[int, ...] = ()
        """Both ends of the pipe that keeps the scope."""
        self._earlier_kills = 0
        self._out_of_memory = False
        self._made: list[Path] = []
        self._process_limit: int | None = None

    def prefix(self, untrusted: Sequence[Path]) -> list[str]:
        """What to start bwrap through, so that the box is born in its cgroups."""
        tasks = []
        for controller, value in self._wanted.items():
            with contextlib.suppress(OSError):
                if parent := _cgroup("self", controller):
                    tasks.append(str(self._make(parent, controller, value) / "tasks"))
        if not tasks:
            return self._scope_prefix(untrusted)
        return ["/bin/sh", "-c", _ENTER, "claude-box", *tasks, "--"]

    def impose(self, pids: Sequence[int]) -> tuple[Shortfall, ...]:
        shortfalls = []
        for controller, value in self._wanted.items():
            if self._is_in_cgroup(controller, value, pids[-1]):
                swap = (self._joined[controller] / name for name in _SWAP_FILES)
                if controller == "memory" and not any(map(Path.exists, swap)):
                    shortfalls.append(NO_SWAP_LIMIT)
            elif _has_rlimit(controller):
                ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
                self._process_limit = value if ceiling < 0 else min(value, ceiling)
            else:
                shortfalls.append(_lacking(controller, self._manager is not None))
        # The limit may be that of a cgroup that the box shares with its caller.
        self._earlier_kills = self._kills()
        for pid in pids:
            self.limit_processes(pid)
        return tuple(shortfalls)

    @property
    def out_of_memory(self) -> bool:
        """Whether the kernel has killed a process of the box for memory. It outlasts `close`."""
        return self._out_of_memory or self._kills() > self._earlier_kills

    def move_in(self, pid: int) -> bool:
        """Move a process that joins the box into its cgroups. Return whether that was allowed."""
        return all(self._move(pid, cgroup) for cgroup in set(self._joined.values()))

    def limit_processes(self, pid: int) -> None:
        if self._process_limit:
            resource.prlimit(pid, resource.RLIMIT_NPROC, (self._process_limit,) * 2)

    def close(self) -> None:
        self._out_of_memory = self.out_of_memory
        for descriptor in self._hold:
            os.close(descriptor)
        self._hold = ()
        while self._made:
            with contextlib.suppress(OSError):  # Still in use: a later launch sweeps it.
                self._made.pop().rmdir()

    def _scope_prefix(self, untrusted: Sequence[Path]) -> list[str]:
        """Under cgroup v2, systemd owns the tree, and is asked for a scope with the limits."""
        if not (self._wanted and _is_unified()):
            return []
        self._manager = systemd.find_manager(untrusted)
        if self._manager is None:
            return []
        memory, pids = self._limits.memory, self._limits.pids
        properties = (
            "Delegate=pids",  # Only then does the manager let more processes in.
            *((f"MemoryMax={memory}", "MemorySwapMax=0") if memory else ()),
            *((f"TasksMax={pids}",) if pids else ()),
        )
        if not (command := self._manager.scope_command("claude-box", properties)):
            return []
        self._hold = os.pipe()
        pipe = f"/proc/{os.getpid()}/fd/{self._hold[0]}"
        return [*command, "/bin/sh", "-c", _HOLD_SCOPE, "claude-box", pipe]

    def _move(self, pid: int, cgroup: Path) -> bool:
        try:
            (cgroup / "cgroup.procs").write_bytes(b"%d" % pid)
        except PermissionError:
            # Only root may move a process from a login's scope, as of ssh, to the user's manager.
            return bool(self._manager and self._manager.attach(pid, cgroup.name))
        return True

    def _kills(self) -> int:
        return oom_kills(self._joined["memory"]) if "memory" in self._joined else 0

    def _is_in_cgroup(self, controller: str, value: int, pid: int) -> bool:
        try:
            if folder := _cgroup(pid, controller):
                holds = folder.name == self._name
            else:
                folder = _cgroup(pid, "") or _ROOT
                holds = _unified_limit(pid, controller) <= value
        except OSError:
            return False
        if holds:
            self._joined[controller] = folder
        return holds

    def _make(self, parent: Path, controller: str, value: int) -> Path:
        for left in parent.glob(f"{_PREFIX}*"):
            if not os.path.exists(f"/proc/{left.name.split('-')[2]}"):
                with contextlib.suppress(OSError):
                    left.rmdir()
        folder = parent / self._name
        folder.mkdir()
        self._made.append(folder)
        limit, *with_swap = (folder / name for name in _V1_FILES[controller])
        for file in (limit, *filter(Path.exists, with_swap)):
            file.write_text(str(value))
        return folder
