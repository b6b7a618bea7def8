"""Choosing among engines, with scripts in place of their programs."""

import json
import os
import pickle
from pathlib import Path

import pytest

from claude_box.engines.choice import ImageMissing, builder, choose, survey_engines
from claude_box.errors import BoxError, UsageError
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan
from claude_box.policy.profile import EngineName

BROKEN = "echo 'it is broken' >&2; exit 1"
NO_IMAGE = "echo 'Error: No such image' >&2; exit 1"


def podman(version="5.2.1", manager="systemd", remote=False, image="echo {}"):
    host = {
        "serviceIsRemote": remote,
        "security": {"rootless": True, "selinuxEnabled": False},
        "cgroupVersion": "v2",
        "cgroupManager": manager,
        "cgroupControllers": ["memory", "pids"],
    }
    info = json.dumps({"host": host, "version": {"Version": version}})
    return f"case $1 in info) echo '{info}';; image) {image};; esac"


def docker(endpoint="unix:///docker.sock", **changes):
    info = {
        **dict.fromkeys(("MemoryLimit", "SwapLimit", "PidsLimit"), True),
        "KernelVersion": os.uname().release,
        "OperatingSystem": "Debian",
        "SecurityOptions": ["name=seccomp,profile=builtin"],
        "ServerVersion": "27.1.0",
    }
    context = json.dumps([{"Endpoints": {"docker": {"Host": endpoint}}}])
    described = json.dumps(info | changes)
    return f"case $1 in context) echo '{context}';; info) echo '{described}';; *) echo {{}};; esac"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(folder=tmp_path / "bin", **programs):
        folder.mkdir(exist_ok=True)
        for name, script in programs.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    write(bwrap=BROKEN, podman=BROKEN, docker=BROKEN)
    return write


def plan(workspace=Path("/srv/shop"), **fields):
    return Plan(Path("/home/me"), (Mount(workspace, "/workspace", True),), **fields)


def test_auto_takes_the_first_engine_that_works_and_says_why(install):
    with pytest.raises(BoxError, match="no engine works here") as nothing:
        choose(plan())
    assert str(nothing.value).count("it is broken") == 3

    install(docker=docker())
    engine, notes = choose(plan())
    assert engine.name == builder(EngineName.AUTO).name == "docker"
    assert [note.split(":")[0] for note in notes] == [
        "using docker, not bubblewrap",
        "using docker, not podman",
    ]
    assert [(each.version, bool(each.problem)) for each in survey_engines()] == [
        *[(None, True)] * 2,
        ("27.1.0", False),
    ]

    install(podman=podman(), bwrap="echo bubblewrap 0.9")
    engine, notes = choose(plan())
    assert (engine.name, notes) == ("bubblewrap", ())
    engine, notes = choose(plan(image="mine"))
    assert (engine.name, notes) == ("podman", ("using podman, not bubblewrap: it runs no image",))


def test_a_named_engine_has_no_substitute(install):
    install(docker=docker())
    with pytest.raises(BoxError, match="podman does not work here"):
        choose(plan(engine=EngineName.PODMAN))
    with pytest.raises(UsageError, match="bubblewrap runs no image"):
        choose(plan(engine=EngineName.BUBBLEWRAP, image="mine"))


def test_a_missing_image_is_offered_for_the_first_engine_unless_another_has_it(install):
    install(podman=podman(image=NO_IMAGE))
    with pytest.raises(ImageMissing) as missing:
        choose(plan())
    copy = pickle.loads(pickle.dumps(missing.value))
    assert (copy.engine, copy.lines) == (EngineName.PODMAN, missing.value.lines)
    assert "not bubblewrap" in str(missing.value)

    install(docker=docker())
    assert choose(plan())[0].name == "docker"


@pytest.mark.parametrize(
    ("name", "script", "variables", "message"),
    [
        ("podman", podman(remote=True), {}, "remote, which is not supported yet"),
        ("podman", BROKEN, {"CONTAINER_HOST": "ssh://box.test"}, "remote.*not supported yet"),
        ("podman", podman(version="3.4.4"), {}, "3.4.4 is too old"),
        ("docker", docker("ssh://box.test"), {}, "remote.*not supported yet"),
        ("docker", BROKEN, {"DOCKER_HOST": "tcp://box.test"}, "remote.*not supported yet"),
        ("docker", docker(KernelVersion="6.1-vm"), {}, "virtual machine.*not supported yet"),
        ("docker", docker(OperatingSystem="Docker Desktop"), {}, "virtual machine"),
        ("docker", docker(ServerErrors=["permission denied"]), {}, "in the docker group"),
        ("docker", podman(), {}, "does not answer as docker does"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_an_unsupported_engine_is_explained(install, monkeypatch, name, script, variables, message):
    install(**{name: script})
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(BoxError, match=message):
        choose(plan(engine=EngineName(name)))


@pytest.mark.parametrize(("manager", "warns"), [("systemd", False), ("cgroupfs", True)])
def test_rootless_podman_has_a_memory_limit_only_by_delegation(install, manager, warns):
    install(podman=podman(manager=manager))
    engine, _ = choose(plan(engine=EngineName.PODMAN))
    assert ("memory-limit" in [each.name for each in engine.shortfalls]) == warns


def test_no_program_in_a_mount_is_run_as_the_engine_or_by_it(install, tmp_path):
    mark, workspace = tmp_path / "ran", tmp_path / "shop"
    install(podman=f"helper; {podman()}", helper=":")
    install(workspace, podman=f": >{mark}; {podman()}", helper=f": >{mark}")

    choose(plan(workspace, engine=EngineName.PODMAN))
    assert not mark.exists()
    choose(plan(engine=EngineName.PODMAN))
    assert mark.exists()
