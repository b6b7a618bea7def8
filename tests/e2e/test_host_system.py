"""What a box gets of the host's system, and what a launch says when the host falls short."""

import json
import shutil

import pytest

from tests.e2e.test_images import only_on, temporary_image
from tests.e2e.test_verify import DOTENV, without_containers
from tests.support.engines import answers

MAVEN = """<?xml version="1.0"?><settings>
  <!-- <password>made-up-old</password> -->
  <servers><server><id>a</id><password>made-up-password</password></server></servers>
  <mirrors><mirror><url>https://me:made-up@mirror.test/maven?key=made-up</url></mirror></mirrors>
</settings>"""
OLD_BWRAP = """#!/bin/sh
case $1 in
--version) echo bubblewrap 0.4.1 ;;
--args) echo "bwrap: Unknown option --perms" >&2; exit 1 ;;
*) exec {} "$@" ;;
esac
"""
as_root = only_on("bubblewrap-root")


def run_with_etc(machine, files, script):
    """Launch in a private mount namespace, whose /etc has these files too."""
    layer = machine.folder("etc", files)
    mount = f'mount -t overlay etc -o lowerdir={layer}:/etc /etc && exec "$@"'
    machine.program = ["unshare", "--mount", "sh", "-c", mount, "sh", *machine.program]
    return answers(machine, machine.folder("shop"), said=script)["said"]


@as_root
def test_maven_has_its_files_and_mirror_but_no_login(engine_machine):
    files = {"maven/settings.xml": MAVEN, "maven/settings.xml~": MAVEN, "maven/m2.conf": "main is"}
    said = run_with_etc(engine_machine, files, "cat /etc/maven/m2.conf /etc/maven/settings*")
    assert said.startswith("main is")
    assert "<url>https://mirror.test/maven</url>" in said
    assert "made-up" not in said


@as_root
def test_certificates_are_reached_through_etc_static(engine_machine):
    etc = engine_machine.folder("etc/ssl/certs").parent.parent
    (etc / "static").symlink_to("/usr/lib")
    (etc / "ssl/certs/linked.crt").symlink_to("/etc/static/os-release")
    assert "NAME=" in run_with_etc(engine_machine, {}, "cat /etc/ssl/certs/linked.crt")


@as_root
def test_runtimes_see_the_cpus_and_the_memory_limit_and_no_more_of_sys(engine_machine):
    said = answers(
        engine_machine,
        *("--memory", "512M", engine_machine.folder("shop")),
        node="node -p 'process.constrainedMemory()'",
        java="java -XX:+PrintFlagsFinal -version | awk '$2 == \"MaxHeapSize\" { print $4 }'",
        cpus="cat /sys/devices/system/cpu/online",
        rest="ls /sys /sys/devices; find /sys/fs/cgroup -name cgroup.procs | wc -l",
        raised="find /sys/fs/cgroup -type f -writable",
    )
    assert said["node"] == str(512 << 20)
    assert said["java"].split()[-1] == str(128 << 20)
    with open("/sys/devices/system/cpu/online") as online:
        assert said["cpus"] == online.read().strip()
    assert said["rest"].split() == ["/sys:", "devices", "fs", "/sys/devices:", "system", "1"]
    assert said["raised"] == ""


def test_old_bubblewrap_is_named_at_launch_and_by_doctor(one_machine):
    machine = one_machine
    without_containers(machine)
    machine.write(machine.root / "bin/bwrap", OLD_BWRAP.format(shutil.which("bwrap"))).chmod(0o755)
    done = machine.run("--engine", "bubblewrap", "--exec", "true", machine.folder("shop"))
    assert (done.returncode, "bubblewrap 0.4.1 is too old" in done.stderr) == (125, True)
    assert "bubblewrap 0.4.1 is too old" in machine.run("doctor").stdout


@only_on("bubblewrap-user")
def test_empty_home_variable_is_named(engine_machine):
    machine = engine_machine
    names = ("CONFIG", "STATE", "CACHE")
    env = {"HOME": "", **{f"XDG_{name}_HOME": machine.folder(name) for name in names}}
    done = machine.run("--exec", "true", machine.folder("shop"), env=env)
    assert done.returncode != 0
    assert "HOME" in done.stderr
    assert "bwrap" not in done.stderr


@only_on("bubblewrap-user")
@pytest.mark.parametrize("limit", [14, 20, 26])
def test_full_descriptor_table_is_named(engine_machine, limit):
    machine = engine_machine
    machine.program = [shutil.which("prlimit"), f"--nofile={limit}", *machine.program]
    done = machine.run("--exec", "true", machine.folder("shop"))
    assert (done.returncode, "ulimit -n" in done.stderr) == (125, True), done.stderr


@only_on("docker-user")
def test_verify_passes_on_an_image_with_only_a_shell_and_python(engine_machine):
    machine = engine_machine
    tools = "rmdir,cut,sha256sum,head,sed,true"
    recipe = f'FROM claude-box\nUSER 0\nRUN ["bash", "-c", "rm /usr/bin/{{{tools}}}"]\n'
    shop = machine.folder("shop", {".env": DOTENV, "api/.env": DOTENV})
    with temporary_image(machine) as image:
        context = machine.folder("image", {"Dockerfile": recipe})
        machine.ask_engine("build", "--tag", image, context, check=True)
        done = machine.run("verify", "--json", "--image", image, "--show", "api/.env", shop)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {each["path"]: each["readable"] for each in json.loads(done.stdout)["secrets"]} == {
        "/workspace/.env": False,
        "/workspace/api/.env": True,
    }
