"""Memory and process limits for a bubblewrap box, by whichever means the host has."""

import contextlib
import os
import resource
from collections.abc import Sequence
from pathlib import Path

from claude_box.engines.interface import Shortfall
from claude_box.host.programs import find_program
from claude_box.policy.plan import Limits

_ROOT = Path("/sys/fs/cgroup")
_PREFIX = "claude-box-"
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


def scope_command(limits: Limits, untrusted: Sequence[Path]) -> list[str]:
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
        *(() if is_root else ("--user",)),
        *(("-p", f"MemoryMax={limits.memory}", "-p", "MemorySwapMax=0") if limits.memory else ()),
        *(("-p", f"TasksMax={limits.pids}") if limits.pids else ()),
        *(str(env), "-i"),
    ]


class Limiter:
    """Puts the processes of a box under its limits, and finds out which of them hold."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._name = f"{_PREFIX}{os.getpid()}-{name}"
        self._wanted = {"memory": limits.memory, "pids": limits.pids}
        self._joined: list[Path] = []
        self._made: list[Path] = []
        self._process_limit: int | None = None

    def impose(self, pids: Sequence[int]) -> tuple[Shortfall, ...]:
        shortfalls = []
        for controller, value in self._wanted.items():
            if value is None or self._by_cgroup(controller, value, pids):
                continue
            if controller == "pids" and os.getuid() != 0:
                # Counted inside the box's user namespace alone. The kernel exempts root.
                ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
                self._process_limit = value if ceiling < 0 else min(value, ceiling)
            else:
                reason = f"no {controller} limit: this user has no {controller} cgroup here"
                shortfalls.append(Shortfall(f"{controller}-limit", reason))
        for pid in pids:
            self.limit_processes(pid)
        return tuple(shortfalls)

    def enter_cgroups(self) -> None:
        """For a process that is about to join the box."""
        for folder in self._joined:
            (folder / "cgroup.procs").write_bytes(b"0")

    def limit_processes(self, pid: int) -> None:
        if self._process_limit:
            resource.prlimit(pid, resource.RLIMIT_NPROC, (self._process_limit,) * 2)

    def close(self) -> None:
        while self._made:
            with contextlib.suppress(OSError):  # Still in use: a later launch sweeps it.
                self._made.pop().rmdir()

    def _by_cgroup(self, controller: str, value: int, pids: Sequence[int]) -> bool:
        try:
            if parent := _cgroup("self", controller):
                folder = self._make(parent, controller, value)
                for pid in pids:
                    (folder / "cgroup.procs").write_text(str(pid))
            elif scope := _cgroup(pids[0], ""):
                folder = scope
                if int((scope / f"{controller}.max").read_text()) > value:
                    return False
            else:
                return False
        except (OSError, ValueError):
            return False
        self._joined.append(folder)
        return True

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
