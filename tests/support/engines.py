"""Scratch accounts that run their boxes on one engine each.

`.ci/engines` makes engines for the tests alone, and names their clients' folder in
CLAUDE_BOX_TEST_ENGINES. Without it the user's own podman and Docker are used, if they have the
image. An engine that cannot be had is skipped by name.

Rootless podman does not work inside the user namespace that an ordinary user's tests move into.
It does work inside its own, so `scripts/test` runs its tests again under `podman unshare`.
"""

import contextlib
import functools
import grp
import os
import shlex
import shutil

import pytest

from tests.support.machine import Machine, account

# setup: the engine, and who runs it
SETUPS = {
    "bubblewrap-root": ("bubblewrap", "root"),
    "bubblewrap-user": ("bubblewrap", "user"),
    "podman-rootful": ("podman", "root"),
    "podman-rootless": ("podman", "user"),
    "docker-user": ("docker", "user"),
    "docker-root": ("docker", "root"),
}
EVERY_ENGINE = [name for name in SETUPS if name != "docker-root"]
CONTAINERS = ["podman-rootful", "podman-rootless", "docker-user"]

OWN_ENGINES = os.environ.get("CLAUDE_BOX_TEST_ENGINES")
# Read at import, before any test clears the environment. They say where an engine keeps its images.
_ENGINE_SETTINGS = {
    name: value
    for name, value in os.environ.items()
    if name in ("HOME", "PATH", "DBUS_SESSION_BUS_ADDRESS")
    or name.startswith(("XDG_", "DOCKER_", "CONTAINERS_", "_CONTAINERS_"))
}
_UNDER_PODMAN_UNSHARE = "_CONTAINERS_ROOTLESS_UID" in _ENGINE_SETTINGS
_TAKE_AN_ENGINE = ("run", "ui", "verify", "why")
_TAKE_NONE = (
    *("allow", "attach", "build", "completion", "demo", "deny", "doctor", "exec", "login"),
    *("apply", "diff", "discard", "undo"),
    *("logs", "ls", "profile", "rm", "scan", "stop", "untaint"),
)


class EngineMachine(Machine):
    """`run` and `spawn` add `--engine` to a command that takes it."""

    def __init__(self, setup):
        self.setup = setup
        self.engine, who = SETUPS[setup]
        super().__init__(None if _UNDER_PODMAN_UNSHARE else account(who))
        if self.engine == "docker" and self.as_user:
            with contextlib.suppress(KeyError):
                self.as_user["extra_groups"] = [grp.getgrnam("docker").gr_gid]
        if self.is_container:
            self.client = self.root / "bin" / self.engine
            self.client.write_text(f'#!/bin/sh\nexec {self._client_command()} "$@"\n')
            self.client.chmod(0o755)

    @property
    def is_container(self):
        return self.engine != "bubblewrap"

    def arguments(self, *args):
        """For a test that starts `program` by itself, on a terminal for instance."""
        words = list(map(str, args))
        if words and words[0] in _TAKE_NONE:
            return words
        at = 1 if words and words[0] in _TAKE_AN_ENGINE else 0
        return [*words[:at], "--engine", self.engine, *words[at:]]

    def run(self, *args, **options):
        return super().run(*self.arguments(*args), **options)

    def spawn(self, *args, **options):
        return super().spawn(*self.arguments(*args), **options)

    def ask_engine(self, *args, **options):
        return self._finish([self.client, *map(str, args)], **options)

    def containers(self):
        """The names of all that the engine has, running or not."""
        return self.ask_engine("ps", "--all", "--format", "{{.Names}}", check=True).stdout.split()

    def _client_command(self):
        if OWN_ENGINES:
            return f"{OWN_ENGINES}/{'docker' if self.engine == 'docker' else self.setup}"
        program = shutil.which(self.engine, path=_ENGINE_SETTINGS.get("PATH")) or self.engine
        settings = {} if self.as_user else _ENGINE_SETTINGS
        return shlex.join(
            [
                "env",
                "-u",
                "DOCKER_HOST",
                *(f"{name}={value}" for name, value in settings.items()),
                program,
            ]
        )


class Answers(dict):
    stderr = ""
    """What claude-box itself said."""


def answers(machine, *args, **scripts):
    """Run several shell scripts in one box. Returns what each one printed, by its name."""
    script = "".join(f"({text}) 2>&1; printf '\\0'\n" for text in scripts.values())
    done = machine.run("--exec", script, *args)
    assert done.returncode == 0, done.stdout + done.stderr
    said = Answers(zip(scripts, map(str.strip, done.stdout.split("\0")[:-1]), strict=True))
    said.stderr = done.stderr
    return said


@functools.cache
def _obstacle(setup):
    if SETUPS[setup][1] == "root" and os.getuid() != 0:
        return "it needs root"
    if not OWN_ENGINES and (setup == "podman-rootless") != _UNDER_PODMAN_UNSHARE:
        return "rootless podman, and nothing else, is tested under `podman unshare`"
    with contextlib.closing(EngineMachine(setup)) as machine:
        if not machine.is_container:
            return None if shutil.which("bwrap") else "it is not installed"
        done = machine.ask_engine("image", "inspect", "claude-box")
    return None if done.returncode == 0 else done.stderr.strip().rpartition("\n")[2]


@contextlib.contextmanager
def machine_for(setup):
    if obstacle := _obstacle(setup):
        pytest.skip(f"{setup} is skipped: {obstacle}")
    with contextlib.closing(EngineMachine(setup)) as machine:
        yield machine


@pytest.fixture(params=EVERY_ENGINE)
def engine_machine(request):
    """Narrow it with `@pytest.mark.parametrize("engine_machine", [...], indirect=True)`."""
    with machine_for(request.param) as machine:
        yield machine


@pytest.fixture(params=CONTAINERS)
def container_machine(request):
    with machine_for(request.param) as machine:
        yield machine
