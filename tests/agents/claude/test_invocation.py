from pathlib import Path

from claude_box.agents.claude.invocation import invocation
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Claude, Plan

MOUNTS = (Mount(Path("/a"), "/workspace", True), Mount(Path("/b c"), "/mnt/b c", False))


def words(briefing="", version=(2, 1, 358), **claude):
    return invocation(Plan(Path("/home/me"), MOUNTS, claude=Claude(**claude)), briefing, version)


def test_each_mount_but_the_workspace_is_added():
    assert [word for word in words() if "add-dir" in word] == ["--add-dir=/mnt/b c"]


def test_prompt_comes_after_the_separator_so_no_option_takes_it():
    assert words(prompt="--help me", args=("--add-dir", "/tmp"))[-4:] == (
        ("--add-dir", "/tmp", "--", "--help me")
    )
    assert words(prompt="go", args=("--name", "x", "--")).count("--") == 1


def test_optional_value_cannot_take_a_verbatim_word():
    line = words(flags=("--resume",), args=("a prompt",))
    assert line[line.index("--resume") + 1].startswith("--")


def test_stream_json_gets_verbose_wherever_it_is_given():
    assert "--verbose" in words(flags=("--output-format=stream-json",))
    assert "--verbose" in words(args=("--output-format", "stream-json"))
    assert "--verbose" not in words(flags=("--output-format=json",))


def test_briefing_and_the_users_text_become_one_option():
    line = words(
        "briefing", flags=("--append-system-prompt=a=b",), args=("--append-system-prompt", "c")
    )
    assert [w for w in line if "append" in w] == ["--append-system-prompt=briefing\n\na=b\n\nc"]
    assert "c" not in line


def test_chosen_permission_mode_is_not_overridden():
    assert "--dangerously-skip-permissions" in words()
    assert "--dangerously-skip-permissions" not in words(args=("--permission-mode", "plan"))


def test_older_claude_code_is_not_given_an_option_that_it_lacks():
    assert "--system-prompt-snapshot=off" in words()
    assert "--system-prompt-snapshot=off" not in words(version=(2, 1, 100))
