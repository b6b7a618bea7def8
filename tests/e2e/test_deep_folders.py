"""A folder that cannot be scanned is hidden, however deep it lies."""

import pytest

from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, SECRET, LiveBox, alerts


def descend(levels, name="d" * 200):
    """A script that makes and enters nested folders. bash's `cd` copes with any depth."""
    return f"for n in $(seq {levels}); do mkdir -p {name}; cd {name}; done; "


def cat_all(machine, *arguments):
    return machine.run(*arguments, "--exec", "find /workspace /mnt -name .env -execdir cat {} +")


@pytest.mark.parametrize(("levels", "name"), [(25, "d" * 200), (25, "é" * 100), (130, "d" * 40)])
def test_a_secret_deeper_than_path_max_is_hidden(machine, levels, name):
    shop = machine.folder("shop")
    machine.shell(descend(levels, name) + f"echo {DOTENV.strip()} > .env", cwd=shop)
    done = cat_all(machine, shop)
    assert SECRET not in done.stdout
    assert "could not read these folders, so they are hidden" in done.stderr
    assert len(done.stderr) < 1000
    shown = cat_all(machine, "--secrets", "show", shop)
    assert SECRET in shown.stdout
    assert "they are not hidden" in shown.stderr


@pytest.mark.parametrize("longer", ["host", "box"])
def test_a_secret_is_hidden_at_every_length_of_path(one_machine, longer):
    folder = one_machine.folder("h" * 250 if longer == "host" else "h")
    plant = f"for n in $(seq 45); do echo {DOTENV.strip()} > .env; mkdir $D; cd $D; done"
    one_machine.shell(plant, cwd=folder, env={"D": "d" * 99})
    mounts = (
        [folder] if longer == "host" else [one_machine.folder("w"), "--ro", f"{'b' * 200}={folder}"]
    )
    done = cat_all(one_machine, *mounts)
    assert done.stdout.count("hidden by claude-box") > 20, done.stderr
    assert SECRET not in done.stdout


def test_a_deep_folder_made_in_a_session_raises_an_alert_and_is_hidden_next_time(one_machine):
    shop = one_machine.folder("shop")
    box = LiveBox(one_machine, shop)
    assert box.run(f"bash -ec '{descend(16)}'") == ""
    wait_for(lambda: alerts(one_machine, "unreadable-folder"))
    assert box.run(f"bash -ec '{descend(25)} echo {DOTENV.strip()} > .env'") == ""
    box.finish()
    assert len(alerts(one_machine, "unreadable-folder")) == 1
    assert SECRET not in cat_all(one_machine, shop).stdout


def test_a_container_hides_a_secret_deeper_than_path_max(container_machine):
    shop = container_machine.folder("shop")
    container_machine.shell(descend(25) + f"echo {DOTENV.strip()} > .env", cwd=shop)
    done = container_machine.run(
        shop, "--exec", "grep -rh '' /workspace; ls -R | grep -c env; true"
    )
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["0"]), done.stderr
    assert SECRET not in done.stdout
    assert "so they are hidden" in done.stderr
