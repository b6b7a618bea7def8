"""Installed outside the checkout, claude-box does its main job."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import Call

CHECKOUT = Path(__file__).parents[2]
WHEELS = Path(sys.prefix, "wheels")
SHIPPED = (
    "pyproject.toml",
    "constraints.txt",
    "README.md",
    "tui",
    "profiles",
    "container",
    "scripts",
)


@pytest.fixture
def source(one_machine):
    """A copy of the project, and a pip that installs from what scripts/test has fetched."""
    if not WHEELS.is_dir():
        pytest.skip("needs the wheels that scripts/test fetches")
    one_machine.env |= {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": WHEELS,
        "PIP_CONFIG_FILE": "/dev/null",
    }
    copy = one_machine.folder("source")
    subprocess.run(["cp", "-r", *SHIPPED, copy], cwd=CHECKOUT, check=True)
    return copy


def does_the_main_job(machine, model):
    machine.folder("reference", {"facts.md": "The answer is 42.\n"})
    notes = machine.folder("notes")
    model.script(
        Call("Read", file_path="/mnt/reference/facts.md"),
        Call("Write", file_path="/workspace/out.md", content="42\n"),
    )
    prompt = "Read /mnt/reference, write findings to /workspace/out.md"
    done = machine.run("--ro", "reference", "notes", "-p", prompt, env=model.env)
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert "The answer is 42." in model.results[0].text
    assert (notes / "out.md").read_text() == "42\n"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_copy_does_the_main_job(one_machine, model, source, origin):
    if origin == "wheel":
        one_machine.shell(f"{sys.executable} -m build --no-isolation", cwd=source)
        (wanted,) = source.glob("dist/*.whl")
    else:
        commit = "git -c user.name=T -c user.email=t@example.org commit -qm All"
        one_machine.shell(f"git init -q && git add -A && {commit}", cwd=source)
        wanted = f"git+file://{source}"
    one_machine.shell(f"{sys.executable} -m venv env && env/bin/pip install -q {wanted}")
    shutil.rmtree(source)
    one_machine.program = [str(one_machine.home / "env/bin/claude-box")]
    does_the_main_job(one_machine, model)
    assert list(one_machine.home.glob("env/lib/*/site-packages/claude_box/container/Containerfile"))


def test_run_script_sets_up_once_and_leaves_the_streams_alone(one_machine, model, source):
    one_machine.program = [str(source / "scripts/run")]
    one_machine.env["PYTHON"] = sys.executable
    first = one_machine.run(one_machine.folder("shop"), "--exec", "cat", input="through")
    assert first.stdout == "through", first.stderr
    assert "setting up" in first.stderr
    assert "setting up" not in one_machine.run("--version").stderr
    does_the_main_job(one_machine, model)
