"""An odd home, profile or stored value gets a message that names the cause, or just works."""

import json

import pytest

from claude_box.cli.main import main
from tests.support.machine import Machine, account


@pytest.mark.parametrize(
    ("home", "problem"),
    [
        ("", "is empty"),
        ("here", "not an absolute path"),
        ("/", "needs for its system"),
        ("/usr/no-such-home", "does not exist"),
        ("/etc/passwd", "not a folder"),
    ],
)
def test_an_unusable_home_is_named(one_machine, home, problem):
    kinds = ("CONFIG", "STATE", "CACHE")
    env = {f"XDG_{kind}_HOME": one_machine.folder(kind) for kind in kinds}
    shop = one_machine.folder("shop")
    done = one_machine.run("--exec", "true", shop, env={**env, "HOME": home})
    assert done.returncode == 2
    assert done.stderr.startswith("claude-box: HOME is")
    assert problem in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("network:\n\xa0\xa0allow: [a.test]\n", ":2: this line has U+00A0 (no-break space)"),
        ("secrets:\xa0hide\nextends: dev\n", ":1: this line has U+00A0"),
        ("toolchains:\n  add:\n    -\xa0sdk\n", "U+00A0"),
        ("paths: [{path: .env\u200b, access: hide}]\n", "zero width space"),
        ("extends: dev\n\ufeffsecrets: hide\n", "U+FEFF"),
        ("paths: [{path: \u201c.env\u201d, access: hide}]\n", "a curly quote"),
        ("mounts:\n  \u2013 path: a\n", "not a hyphen"),
        ("```yaml\nextends: dev\n```\n", ":1: ```yaml is a Markdown code fence"),
        ("network:\n\tallow: [a.test]\n", "not tabs"),
    ],
)
def test_what_pasting_leaves_in_a_profile_is_named(tmp_path, capsys, text, cause):
    profile = tmp_path / "pasted.yaml"
    profile.write_text(text)
    (tmp_path / "a").mkdir()
    assert main(["--dry-run", "--shell", "--profile", str(profile), str(tmp_path / "a")]) == 2
    assert cause in capsys.readouterr().err.splitlines()[0]


@pytest.mark.box
def test_prose_comments_and_quoted_names_may_hold_any_character(one_machine):
    text = (
        "description: \u201ca\xa0b\u201d  # \u200b\n"
        'paths: [{path: "a\xa0", access: hide}]\n'
        "claude:\n  prompt: |\n    ```\n    a\n    ```\n"
    )
    profile = one_machine.write("prose.yaml", text)
    done = one_machine.run("--dry-run", "--shell", "--profile", profile, one_machine.folder("a"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("zone", ["UTC-14", "UTC+12"])
@pytest.mark.box
def test_odd_times_and_numbers_in_a_log_print_in_every_format(one_machine, zone):
    one_machine.run("--exec", "true", one_machine.folder("a"))
    [log] = one_machine.state.glob("sessions/*/events.jsonl")
    times = ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00", "soon")
    end = {"kind": "egress_end", "host": "odd.test", "port": 1}
    events = [{**end, "time": time} for time in times]
    events += [{**end, "time": "2026-01-01", "duration": n} for n in (10**400, float("nan"))]
    with log.open("a") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)
    for option in ("--format=text", "--format=squid", "--json"):
        done = one_machine.run("logs", log.parent.name, option, env={"TZ": zone})
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("odd.test") >= len(times)


@pytest.mark.box
def test_a_dry_run_states_only_the_limits_that_a_box_gets():
    machine = Machine(account("user"))
    try:
        words = ("--engine", "bubblewrap", "--exec", "true", machine.folder("a"))
        holds = "no memory limit" not in machine.run(*words).stderr
        plan = machine.run("--dry-run", *words).stdout
    finally:
        machine.close()
    assert ("memory 4 GiB" in plan, "no memory limit" not in plan) == (holds, holds)
