"""`resume` goes on with a session's own conversation, mounts, rules and copy."""

import json

from tests.support.copies import Project
from tests.support.model import bash
from tests.support.sessions import listed

PROFILE = ".config/claude-box/profiles/job.yaml"


def changed(project, session):
    listing = json.loads(project.box("diff", session, "--json").stdout)
    return sorted(each["path"] for each in listing["changes"])


def test_a_copy_goes_on_with_its_rules_and_its_unapplied_work(one_machine, model, http_server):
    machine, project = one_machine, Project(one_machine, "echo API_TOKEN=q8Lm2xVb7 >.env")
    machine.env |= model.env
    machine.write(PROFILE, "env: {KEPT: from-the-profile}")
    notes, fetch = machine.folder("notes"), f"curl -s {http_server.url}"
    model.script(bash("echo 1 | tee one two /mnt/notes/first; echo DB_PASSWORD=k2Jd8s >prod.env"))
    options = ("--profile", "job", "--copy", "--rw", notes, "--env", "GIVEN=on-the-command-line")
    done = project.box(*options, *http_server.allowed, "--budget", "20", "-p", "Begin", status=123)
    first = machine.sessions()[0]["id"]
    assert "budget of 20 tokens is used up" in done.stdout
    assert f"claude-box resume {first} --budget TOKENS" in done.stderr
    stored = "".join(file.read_text() for file in machine.state.glob("sessions/*/*.json*"))
    assert "on-the-command-line" not in stored and "from-the-profile" not in stored

    project.box("apply", first, "--yes", "one")
    project.host("echo mine >>one; echo mine >../notes/mine")
    machine.write(PROFILE, "env: {KEPT: from-the-profile}\nmounts: [~/elsewhere]")
    elsewhere = machine.folder("elsewhere")
    model.script(bash(f"echo 3 >three; cat two .env; ls /mnt; echo $KEPT-$GIVEN.; {fetch}"))
    done = machine.run("resume", first, "--budget", "none", "-p", "Go on", cwd=elsewhere)
    assert done.returncode == 0 and "the box lacks GIVEN" in done.stderr, done.stderr
    seen = model.results[-1].text
    assert seen.startswith("1\n") and seen.endswith("\nnotes\nfrom-the-profile-.\nhello")
    assert "q8Lm2xVb7" not in seen and "Begin" in model.turns[-1].text

    second, earlier = machine.sessions()
    assert (second["profile"], second["title"], second["copy"]) == ("job", "Begin", "unapplied")
    assert second["conversation"] == earlier["conversation"] and earlier["copy"] is None
    assert second["cost_usd"] == 2 * earlier["cost_usd"] > 0
    work = [f"/workspace/{name}" for name in ("one", "prod.env", "three", "two")]
    assert changed(project, second["id"]) == work
    assert changed(project, first) == ["/mnt/notes/first"]
    project.box("apply", first, "--yes", "two", "three", "one")
    assert project.host("cat one two three") == "1\nmine\n1\n3\n"
    project.box("undo", first, "--yes")
    assert [file.name for file in notes.iterdir()] == ["mine"]
    project.box("rm", first)
    assert (project.copy / "three").exists()


def test_a_session_goes_on_with_the_users_answers_and_never_in_another_folder(
    one_machine, terminals, model
):
    machine, link = one_machine, one_machine.home / "link"
    machine.env |= model.env
    link.symlink_to(machine.folder("shop"))
    options = ("--label", "shop", "--allow", "a.test", "--allow", "b.test", "--prompt", "Begin")
    model.script("The first reply.")
    machine.run("--detach", *options, link)
    for words in (("wait", "--idle"), ("revoke", "a.test"), ("deny", "c.test")):
        assert machine.run(words[0], "shop", words[1]).returncode == 0
    assert "still running" in machine.run("resume", "shop").stderr
    machine.run("stop", "shop")
    assert "own profile, mounts" in machine.run("resume", "shop", "--rw", link).stderr

    terminal = terminals(machine, "resume", "shop")
    terminal.wait_for("The first reply.")
    rules = machine.run("rules", "shop").stdout.split()
    assert rules[3:] == ["allow", "b.test", "launch", "deny", "c.test", "you"]
    machine.run("send", "shop", "/exit")
    assert terminal.wait() == 0
    assert f"claude-box resume {listed(machine, 'shop')['id']}" in terminal.text

    link.unlink()
    link.symlink_to(machine.folder("other"))
    done = machine.run("resume", "shop", "-p", "Go on")
    assert done.returncode == 2 and "now leads to ~/other" in done.stderr
