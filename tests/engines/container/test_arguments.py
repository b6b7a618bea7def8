"""Hosts that the build machines are not: SELinux, rootless Docker, missing cgroups."""

from dataclasses import replace
from pathlib import Path

import pytest

from claude_box.engines.container.abilities import Abilities
from claude_box.engines.container.arguments import run_arguments
from claude_box.engines.container.image import Image
from claude_box.engines.container.mounts import arrange
from claude_box.engines.interface import BoxSpec
from claude_box.errors import BoxError
from claude_box.policy.layout import Bind
from claude_box.policy.plan import Limits
from claude_box.policy.profile import EngineName

LIMITS = Limits(memory=1000, pids=50)
PODMAN = Abilities(EngineName.PODMAN, "5.0", True, frozenset({"memory", "swap", "pids"}), False)
DOCKER = replace(PODMAN, engine=EngineName.DOCKER, rootless=False)


def arguments(abilities, source="/srv/shop", relabel=True):
    binds = (Bind(Path(source), "/workspace", True), Bind(Path("/usr/bin/env"), "/opt/tool"))
    spec = BoxSpec("abc", Path("/session"), "/home/me", "/", binds, ("sh",), {}, (), LIMITS, ())
    mounts = arrange(binds, spec.folder, ())
    return run_arguments(spec, mounts, abilities, Image("image", {}, ()), relabel=relabel)


@pytest.mark.parametrize(
    ("engine", "labelled"),
    [
        (PODMAN, "--mount=type=bind,source=/srv/shop,target=/workspace,relabel=shared"),
        (DOCKER, "--volume=/srv/shop:/workspace:rw,z"),
    ],
)
def test_the_shared_label_is_used_only_under_selinux_and_can_be_turned_off(engine, labelled):
    enforcing, plain = replace(engine, selinux=True), arguments(engine)

    assert set(arguments(enforcing)) - set(plain) == {labelled}
    assert set(arguments(enforcing, relabel=False)) ^ set(plain) == {"--security-opt=label=disable"}
    assert "--mount=type=bind,source=/srv/shop,target=/workspace" in plain


@pytest.mark.parametrize(
    ("engine", "cgroups", "options", "warned"),
    [
        (PODMAN, "memory swap pids", "--memory=1000 --memory-swap=1000 --pids-limit=50", ""),
        (PODMAN, "memory pids", "--memory=1000 --pids-limit=50", "swap-limit"),
        (PODMAN, "swap", "", "memory-limit"),
        (DOCKER, "", "", "memory-limit pids-limit"),
    ],
)
def test_each_limit_is_asked_for_or_warned_of(engine, cgroups, options, warned):
    abilities = replace(engine, limits=frozenset(cgroups.split()))
    asked = [word for word in arguments(abilities) if word.startswith(("--memory", "--pids"))]
    names = [each.name for each in abilities.shortfalls(LIMITS) if each.name.endswith("-limit")]
    assert (asked, names) == (options.split(), warned.split())


def test_rootless_docker_runs_as_its_own_root_and_says_so():
    rootless = replace(DOCKER, rootless=True)
    assert "--user=0:0" in arguments(rootless)
    assert [each.name for each in rootless.shortfalls(LIMITS)] == ["not-root"]


@pytest.mark.parametrize(
    ("engine", "source"), [(PODMAN, "/srv/caf\udce9"), (replace(DOCKER, selinux=True), "/srv/a:b")]
)
def test_a_path_that_the_engine_would_misread_is_refused(engine, source):
    with pytest.raises(BoxError, match="cannot mount a path with this name"):
        arguments(engine, source)
