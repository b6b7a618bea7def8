"""Which of the user's files a hook or an import brings into a box. No box is started."""

import pytest

from tests.agents.claude.test_setup import (
    SECRET,
    answer,
    hooks,
    only_the_wheels_claude_code,  # noqa: F401
    readable,
    workload,
    write,
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("keys.sh", f"export STRIPE={SECRET}\r\n"),
        ("keys.py", f'smtp_pass = "{SECRET}"'),
        (".env", f"\ufeffCHAT={SECRET}"),
        ("conf.json", f'{{"pass": "{SECRET}"}}'),
        ("chat", f"{SECRET}\n"),
    ],
)
def test_a_token_in_a_file_that_a_script_comes_to_name_waits_for_a_yes(name, content):
    write(".claude/settings.json", hooks("sh ~/hooks/guard.sh"))
    write("hooks/guard.sh", "true")
    answer()
    write("hooks/guard.sh", f'MODE=strict\nRED="\\033[0;31m"\ncat {name} words.txt')
    write(f"hooks/{name}", content)
    write("hooks/words.txt", "force-push")
    assert "force-push" in readable(workload())
    assert SECRET not in readable(workload())
    assert f"the token in ~/hooks/{name}" in workload().notes()[0]
    answer(lambda offer: True)
    assert SECRET in readable(workload())


def test_a_packages_settings_file_with_a_token_waits_for_a_yes():
    write("till/package.json", {"name": "till"})
    write("till/config.json", {"apiKey": SECRET})
    server = {"command": "node", "args": [str(write("till/main.js", "serve()"))]}
    write(".claude.json", {"mcpServers": {"till": server}})
    answer()
    assert "serve()" in readable(workload()) and SECRET not in readable(workload())
    answer(lambda offer: True)
    assert SECRET in readable(workload())


def test_a_list_that_a_script_reads_is_offered_and_a_key_that_it_only_forbids_is_not():
    write(".claude/settings.json", hooks("sh ~/guard.sh"))
    write("guard.sh", "grep -f ~/lists/banned -e ~/.ssh/id_rsa ~/.claude/settings.json")
    write("lists/banned", "force-push")
    write(".ssh/id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----")
    titles = [offer.choice.title for offer in answer()]
    assert [each for each in titles if each.startswith("hooks:")] == ["hooks: ~/lists/banned"]
    assert "force-push" not in readable(workload())
    answer(lambda offer: True)
    assert "force-push" in readable(workload())


def test_an_import_with_a_secret_stays_outside_and_launch_says_so():
    write(".claude/CLAUDE.md", "@~/notes/style.md @~/notes/logins.txt @~/notes/ci.md")
    write("notes/style.md", "In tests write password: hunter22")
    write("notes/logins.txt", f"password: {SECRET}")
    write("notes/ci.md", f"Use ghp_{SECRET}{SECRET}")
    assert "hunter22" in readable(workload()) and SECRET not in readable(workload())
    assert workload().notes()[0].count("an import with a secret in it") == 2


@pytest.mark.parametrize("name", [".claude/settings.json", ".claude.json"])
def test_a_broken_file_is_named_by_launch_and_doctor(name):
    for fine in ("", "\ufeff{\r\n}\r\n"):
        write(name, fine)
        assert workload().notes() == ()
    write(name, '{\n"model": "haiku",,\n}')
    said = f"nothing in ~/{name} is used: it is not valid JSON at line 2"
    assert list(workload().notes()) == [said]
    assert said in repr(list(workload().health_checks()))
