"""`undo` and what a session's end saved in the user's git config."""

from tests.e2e.test_git_copies import URL, on_host
from tests.support.workspaces import repository


def test_undo_takes_back_saved_remotes_and_upstreams_unless_the_user_went_on(one_machine):
    machine, shop = one_machine, repository(one_machine)
    before = (shop / ".git/config").read_bytes()
    script = f"git remote add origin {URL}; git switch -qc topic --track main"
    machine.run(shop, "--snapshot", "--label", "it", "--exec", script)
    saved = on_host(machine, shop)
    [history] = machine.state.glob("workspaces/*/snapshots/histories")
    (obstacle := history.with_name("next-history.json")).mkdir()  # So staging fails.
    assert "Nothing was changed" in machine.run("undo", "it", "--yes").stderr
    assert on_host(machine, shop) == saved
    obstacle.rmdir()
    assert "remove the remote origin" in machine.run("undo", "it", "--yes").stderr
    assert (shop / ".git/config").read_bytes() == before
    assert machine.run("undo", "it", "--redo", "--yes").returncode == 0
    assert on_host(machine, shop) == saved
    machine.shell("git config branch.main.remote origin", cwd=shop)
    done = machine.run("undo", "it", "--yes")
    assert done.returncode == 1 and "the remote origin has been changed or used" in done.stderr
    assert on_host(machine, shop, "url|topic") == [f"remote.origin.url {URL}"]
