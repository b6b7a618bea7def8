"""What this machine's podman or Docker can do, from the engine's own account of itself."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from claude_box.engines import namespaces, seccomp, system
from claude_box.engines.cgroups import NO_SWAP_LIMIT, dead_manager
from claude_box.engines.container.client import Client, quoted
from claude_box.engines.interface import Shortfall
from claude_box.errors import BoxError
from claude_box.host import systemd
from claude_box.policy.plan import Limits
from claude_box.policy.profile import EngineName

OLDEST = {EngineName.PODMAN: (4, 3), EngineName.DOCKER: (20, 10)}
_CGROUPS = Path("/sys/fs/cgroup")
_SELINUX = Path("/sys/fs/selinux/enforce")
_DOCKER_FIX = "Start the Docker daemon, and make sure that you are in the docker group."


@dataclass(frozen=True)
class Abilities:
    engine: EngineName
    version: str
    rootless: bool
    limits: frozenset[str]
    """Which of "memory", "swap" and "pids" it has a cgroup for."""
    selinux: bool
    """It labels containers, and SELinux is enforcing."""
    has_dead_manager: bool = False
    """It would ask the user's systemd manager for a cgroup, and that does not answer."""

    @property
    def user(self) -> tuple[int, int]:
        """Who the box is, inside. On the host it is always the invoking user."""
        if self.engine is EngineName.PODMAN:
            return system.identity()[1:]
        # Docker maps no ids for one container. A rootless daemon's root is the user.
        return (0, 0) if self.rootless else (os.getuid(), os.getgid())

    @property
    def can_enter(self) -> bool:
        """The supervisor has the right to enter the container's namespaces."""
        return self.rootless or os.getuid() == 0

    def process_limit(self, limits: Limits) -> int | None:
        """The RLIMIT_NPROC to set if there is no cgroup. Only a rootless box is counted apart."""
        return limits.pids if self.rootless and "pids" not in self.limits else None

    def shortfalls(self, limits: Limits) -> tuple[Shortfall, ...]:
        who = f"rootless {self.engine}" if self.rootless else self.engine
        no_memory = dead_manager() if self.has_dead_manager else f"{who} has no memory cgroup here"
        lacks = {
            "memory-limit": limits.memory
            and "memory" not in self.limits
            and f"no memory limit: {no_memory}",
            "swap-limit": limits.memory
            and self.limits & {"memory", "swap"} == {"memory"}
            and NO_SWAP_LIMIT.reason,
            "pids-limit": limits.pids
            and not ("pids" in self.limits or self.process_limit(limits))
            and f"no pids limit: {who} has no pids cgroup here",
            "not-root": self.user[0] == 0
            and f"the box is uid 0, with no capabilities: {who} has no other way to write as you",
        }
        return (
            *(Shortfall(name, str(reason)) for name, reason in lacks.items() if reason),
            *seccomp.shortfalls(),
            *namespaces.shortfalls(can_enter=self.can_enter),
        )


def find_abilities(client: Client) -> Abilities:
    if os.uname().sysname != "Linux":
        raise _elsewhere(client.name, f"in a virtual machine on {sys.platform}")
    try:
        found = _podman(client) if client.name is EngineName.PODMAN else _docker(client)
    except (ValueError, LookupError, TypeError) as error:
        raise BoxError(
            f"{client.program} does not answer as {client.name} does",
            "If it stands in for another engine, name that one with --engine.",
        ) from error
    oldest = OLDEST[client.name]
    if tuple(map(int, re.findall(r"\d+", found.version)[:2])) < oldest:
        raise BoxError(
            f"{client.name} {found.version} is too old",
            f"claude-box needs {oldest[0]}.{oldest[1]} or later.",
        )
    return found


def _podman(client: Client) -> Abilities:
    for variable in ("CONTAINER_HOST", "CONTAINER_CONNECTION"):
        if client.env.get(variable):
            raise _elsewhere(client.name, f"remote, by {variable}")
    info = json.loads(_answer(client, "info", "--format", "json"))
    host = info["host"]
    if host["serviceIsRemote"]:
        raise _elsewhere(client.name, "remote")
    rootless = host["security"]["rootless"]
    # Otherwise rootless podman lists controllers that it cannot use, and then ignores the limits.
    is_delegated = (host["cgroupVersion"], host["cgroupManager"]) == ("v2", "systemd")
    is_dead = rootless and is_delegated and systemd.is_manager_dead(client.untrusted)
    has_cgroups = not rootless or (is_delegated and not is_dead)
    limits = set(host["cgroupControllers"] or ()) if has_cgroups else set()
    if any(_CGROUPS.glob("*/memory.swap.max")) or any(_CGROUPS.glob("memory/memory.memsw.*")):
        limits.add("swap")
    selinux = host["security"]["selinuxEnabled"] and _is_enforcing()
    version = info["version"]["Version"]
    return Abilities(client.name, version, rootless, frozenset(limits), selinux, is_dead)


def _docker(client: Client) -> Abilities:
    # Asked first, and answered by the client alone, so that no remote daemon is contacted.
    endpoint = client.env.get("DOCKER_HOST") or _docker_endpoint(client)
    if not endpoint.startswith("unix://"):
        raise _elsewhere(client.name, f"remote, over {endpoint.partition(':')[0]}")
    info = json.loads(_answer(client, "info", "--format", "{{json .}}", fix=(_DOCKER_FIX,)))
    if errors := info.get("ServerErrors"):
        raise BoxError("docker does not work here", *quoted("\n".join(errors)), _DOCKER_FIX)
    if info["KernelVersion"] != os.uname().release or "Desktop" in info["OperatingSystem"]:
        raise _elsewhere(client.name, "in a virtual machine")
    options = {option.split(",")[0] for option in info["SecurityOptions"] or ()}
    limits = frozenset(name for name in ("memory", "swap", "pids") if info[f"{name.title()}Limit"])
    selinux = "name=selinux" in options and _is_enforcing()
    return Abilities(
        client.name, info["ServerVersion"], "name=rootless" in options, limits, selinux
    )


def _docker_endpoint(client: Client) -> str:
    return str(json.loads(_answer(client, "context", "inspect"))[0]["Endpoints"]["docker"]["Host"])


def _answer(client: Client, *arguments: str, fix: tuple[str, ...] = ()) -> str:
    done = client.ask(*arguments)
    if done.returncode != 0:
        raise BoxError(f"{client.name} does not work here", *quoted(done.stderr), *fix)
    return done.stdout


def _is_enforcing() -> bool:
    return _SELINUX.exists() and _SELINUX.read_text().strip() == "1"


def _elsewhere(engine: EngineName, where: str) -> BoxError:
    return BoxError(
        f"this {engine} is {where}, which is not supported yet",
        "Run claude-box on the Linux machine that runs the containers.",
    )
