"""Memory and process limits for a bubblewrap box, by whichever means the host has."""

import contextlib
import os
import resource
from collections.abc import Sequence
from pathlib import Path

from claude_box.engines.interface import Shortfall
from claude_box.host.programs import find_program
from claude_box.policy.plan import Limits

NO_SWAP_LIMIT = Shortfall("swap-limit", "no swap limit: this kernel does not account for swap")

_ROOT = Path("/sys/fs/cgroup")
_PREFIX = "claude-box-"
# A thread that moves itself takes no global lock. Moving another process can take 20 ms.
_ENTER = 'while [ "$1" != -- ]; do echo 0 >"$1"; shift; done; shift; exec /usr/bin/env -i "$@"'
# Without these, systemd may expand `$` in the command, and one process out of memory ends the box.
_SINCE_SYSTEMD_254 = ("--expand-environment=no", "-p", "OOMPolicy=continue")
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


def _scope_command(limits: Limits, untrusted: Sequence[Path]) -> list[str]:
    """Under cgroup v2, systemd owns the tree: this prefix asks it for a scope with the limits."""
    is_root = os.getuid() == 0
    runtime = "/run" if is_root else os.environ.get("XDG_RUNTIME_DIR", "/nonexistent")
    if not (limits.memory or limits.pids) or not (_ROOT / "cgroup.controllers").exists():
        return []
    env, run = find_program("env", untrusted), find_program("systemd-run", untrusted)
    if not (env and run and os.path.exists(f"{runtime}/systemd/private")):
        return []
    return [
        *(str(env), f"XDG_RUNTIME_DIR={runtime}", str(run), "--scope", "--quiet", "--collect"),
        "--description=claude-box",  # Or it is the command line, and the journal keeps the prompt.
        *(() if is_root else ("--user",)),
        *(_SINCE_SYSTEMD_254 if b"expand-environment" in run.read_bytes() else ()),
        *(("-p", f"MemoryMax={limits.memory}", "-p", "MemorySwapMax=0") if limits.memory else ()),
        *(("-p", f"TasksMax={limits.pids}") if limits.pids else ()),
        *(str(env), "-i"),
    ]


class Limiter:
    """Puts the processes of a box under its limits, and finds out which of them hold."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._name = f"{_PREFIX}{os.getpid()}-{name}"
        self._limits = limits
        wanted = {"memory": limits.memory, "pids": limits.pids}
        self._wanted = {controller: value for controller, value in wanted.items() if value}
        self._joined: list[Path] = []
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
            return _scope_command(self._limits, untrusted)
        return ["/bin/sh", "-c", _ENTER, "claude-box", *tasks, "--"]

    def impose(self, pids: Sequence[int]) -> tuple[Shortfall, ...]:
        shortfalls = []
        for controller, value in self._wanted.items():
            if self._is_in_cgroup(controller, value, pids[-1]):
                swap = (self._joined[-1] / name for name in _SWAP_FILES)
                if controller == "memory" and not any(map(Path.exists, swap)):
                    shortfalls.append(NO_SWAP_LIMIT)
            elif controller == "pids" and os.getuid() != 0:
                # Counted inside the box's user namespace alone. The kernel exempts root.
                ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
                self._process_limit = value if ceiling < 0 else min(value, ceiling)
            else:
                reason = f"no {controller} limit: this user has no {controller} cgroup here"
                shortfalls.append(Shortfall(f"{controller}-limit", reason))
        for pid in pids:
            self.limit_processes(pid)
        return tuple(shortfalls)

    def enter_cgroups(self) -> bool:
        """For a process that is about to join the box. Whether it could.

        Under cgroup v2, a process of an ssh login may not move itself into the user's own scope.
        """
        try:
            for folder in self._joined:
                (folder / "cgroup.procs").write_bytes(b"0")
        except PermissionError:
            return False
        return True

    def limit_processes(self, pid: int) -> None:
        if self._process_limit:
            resource.prlimit(pid, resource.RLIMIT_NPROC, (self._process_limit,) * 2)

    def close(self) -> None:
        while self._made:
            with contextlib.suppress(OSError):  # Still in use: a later launch sweeps it.
                self._made.pop().rmdir()

    def _is_in_cgroup(self, controller: str, value: int, pid: int) -> bool:
        try:
            if folder := _cgroup(pid, controller):
                holds = folder.name == self._name
            else:
                folder = _cgroup(pid, "") or _ROOT
                holds = int((folder / f"{controller}.max").read_text()) <= value
        except (OSError, ValueError):
            return False
        if holds:
            self._joined.append(folder)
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
