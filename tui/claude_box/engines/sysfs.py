"""The parts of /sys that a bubblewrap box gets, from which programs learn its CPUs and memory."""

import os
from pathlib import Path

from claude_box.engines.cgroups import memory_cgroup
from claude_box.policy.layout import Bind

_CPUS = "/sys/devices/system/cpu"
_CGROUPS = "/sys/fs/cgroup"
# Under cgroup v1, the JVM ignores the memory limit unless these controllers are mounted too.
# One meaningless file of each is enough, where the folder would list the host's cgroups.
_V1_MARKERS = tuple(f"{_CGROUPS}/{name}/notify_on_release" for name in ("cpu", "cpuacct", "cpuset"))


def options() -> list[str]:
    """bwrap's options. The box's cgroup does not exist yet, so it only gets a mount point."""
    words = ["--dir", _memory_target()]
    for path in filter(os.path.exists, (_CPUS, *_V1_MARKERS)):
        words += ["--ro-bind", path, path]
    return words


def memory_limit(pid: int) -> Bind | None:
    """The mount that shows a box the cgroup that limits this process."""
    cgroup = memory_cgroup(pid)
    return Bind(cgroup.resolve(), _memory_target()) if cgroup else None


def _memory_target() -> str:
    return _CGROUPS if Path(_CGROUPS, "cgroup.controllers").exists() else f"{_CGROUPS}/memory"
