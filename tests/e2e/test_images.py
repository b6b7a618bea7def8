"""claude-box's own image, a user's image, and building."""

import contextlib
import io
import os
import tarfile

import pytest

from tests.support.engines import OWN_ENGINES, answers

changes_the_engine = pytest.mark.skipif(not OWN_ENGINES, reason="needs .ci/engines")


def only_on(*setups):
    return pytest.mark.parametrize("engine_machine", setups, indirect=True)


@pytest.fixture
def empty_store(engine_machine):
    """Options that give podman a store with no images. In memory, it is quick to fill and drop."""
    folder = engine_machine.folder("podman")
    engine_machine.shell(f"mount -t tmpfs -o mode=755 store {folder}")
    yield f"--root {folder}/store --runroot {folder}/run --tmpdir {folder}/tmp"
    engine_machine.shell(f"umount --lazy {folder}")


@contextlib.contextmanager
def temporary_image(machine):
    name = f"claude-box-test-{os.urandom(4).hex()}"
    try:
        yield name
    finally:
        machine.ask_engine("rmi", name)


def test_the_image_has_the_tools_and_no_way_to_privileges(container_machine):
    machine = container_machine
    tools = ["git", "ssh", "curl", "rg", "python3", "node"]
    said = answers(
        machine,
        machine.folder("shop"),
        tools=f"for each in {' '.join(tools)} sudo iptables nft; do command -v $each; done",
        setuid="find / -xdev -type f -perm /6000 2>/dev/null",
        ssh="ssh -TG example.test | grep '^user '",
    )
    user = machine.ask_engine("image", "inspect", "--format", "{{.Config.User}}", "claude-box")

    assert [os.path.basename(path) for path in said["tools"].split()] == tools
    assert said["setuid"] == ""
    assert said["ssh"] == f"user {machine.user}"
    assert user.stdout == "1000\n"


@only_on("podman-rootful", "docker-user")
def test_a_users_image_keeps_its_variables_and_loosens_nothing(engine_machine):
    machine = engine_machine
    recipe = """
        FROM claude-box
        ENV FLAVOUR=mine PATH=/workspace/bin:/usr/bin:/bin
        VOLUME /data
        USER 0
        ENTRYPOINT ["false"]
    """
    context = machine.folder("image", {"Dockerfile": recipe})
    shop = machine.folder("shop", {"bin/python3": "#!/bin/sh\necho planted\n"})
    (shop / "bin/python3").chmod(0o755)
    with temporary_image(machine) as image:
        machine.ask_engine("build", "--tag", image, context, check=True)
        said = answers(
            machine,
            *("--image", image, shop),
            flavour="echo $FLAVOUR",
            path="python3",
            user="id -u",
            volume="stat --file-system --format %T /data",
        )

    assert (said["flavour"], said["path"], said["volume"]) == ("mine", "planted", "tmpfs")
    assert said["user"] != "0"


def test_what_an_image_lacks_is_named(container_machine):
    machine, empty = container_machine, io.BytesIO()
    with tarfile.open(fileobj=empty, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("nothing"))
    launch = ("--exec", "true", machine.folder("shop"))
    with temporary_image(machine) as image:
        absent = machine.run("--image", image, *launch)
        machine.ask_engine("import", "-", image, input=empty.getvalue(), text=False, check=True)
        lacking = machine.run("--image", image, *launch)
        left = machine.ask_engine("ps", "--all", "--format", "{{.Image}}", check=True).stdout

    assert (absent.returncode, lacking.returncode) == (125, 125)
    assert f"{machine.engine} pull {image}" in absent.stderr
    assert "needs /bin/sh, python3 3.9 or later" in lacking.stderr
    assert image not in left


def test_a_dry_run_shows_the_command_line_and_no_value(container_machine):
    machine = container_machine
    done = machine.run("--dry-run", "--env", "TOKEN=made-up-value", machine.folder("shop"))

    assert done.returncode == 0, done.stderr
    for option in ("--cap-drop=ALL", "--read-only", "--network=none", "target=/workspace"):
        assert option in done.stdout
    assert "made-up-value" not in done.stdout
    assert machine.sessions() == []


@changes_the_engine
@only_on("podman-rootful")
def test_a_build_is_offered_and_never_started_unasked(engine_machine, empty_store, terminals):
    machine, shared = engine_machine, f"{OWN_ENGINES}/podman-rootful"
    machine.client.write_text(f'#!/bin/sh\nexec {shared} {empty_store} "$@"\n')
    machine.shell(f"{shared} save claude-box | podman load")
    machine.shell("podman tag claude-box debian:bookworm-slim && podman rmi claude-box")
    launch = ("--exec", "echo in a box $((1+1))", machine.folder("shop"))

    headless = machine.run(*launch, input="y\n")
    assert headless.returncode == 125
    assert "claude-box build --engine podman" in headless.stderr
    for arguments in (launch, ("verify", launch[-1])):
        declined = terminals(machine, *arguments)
        declined.wait_for("Build it now?")
        declined.type("\r")
        assert declined.wait() == 125
    assert machine.ask_engine("image", "exists", "claude-box").returncode == 1

    accepted = terminals(machine, *launch)
    accepted.wait_for("Build it now?")
    accepted.type("y\r")
    accepted.wait_for("in a box 2")
    assert accepted.wait() == 0
    assert b"STEP 1/" in accepted.output


@changes_the_engine
@only_on("docker-user")
def test_build_takes_a_base_and_strips_its_setuid_bits(engine_machine):
    machine = engine_machine
    recipe = "FROM claude-box\nUSER 0\nRUN install -m 6755 /bin/true /from-the-base\n"
    context = machine.folder("base", {"Dockerfile": recipe})
    with temporary_image(machine) as base:
        machine.ask_engine("build", "--tag", base, context, check=True)
        built = machine.run("build", "--engine", "docker", "--base", base)
        said = answers(machine, machine.folder("shop"), mode="stat --format %a /from-the-base")

    assert (built.returncode, built.stdout) == (0, ""), built.stderr
    assert "Step 1/" in built.stderr
    assert said["mode"] == "755"
