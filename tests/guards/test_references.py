"""The scripts and imports that an agent's files name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.guards.hostrun import HostRun
from claude_box.guards.watching.references import named_by
from tests.support.quick import sized


def named(project, name, content):
    source = project / name
    source.write_bytes(content.encode())
    item = HostRun(str(source), "agent instructions", str(source))
    found = named_by({item.path: item}, str(project), lambda path: "\0" not in path)
    return {each.path.removeprefix(f"{project}/") for each in found}


@pytest.mark.parametrize(
    "command",
    [
        "bin/run me",
        '"$CLAUDE_PROJECT_DIR"/"bin/run me" --fast',
        "cd . && ${CLAUDE_PROJECT_DIR:-.}/bin/run\\ me|cat",
        "node --require='$(git rev-parse --show-toplevel)/bin/run me'",
        "sh ~/'bin/run me'",
    ],
)
def test_a_script_is_found_however_a_command_spells_it(tmp_path, command):
    settings = "\ufeff" + json.dumps({"statusLine": {"command": command}})
    assert "bin/run me" in named(tmp_path, "settings.json", settings)


@pytest.mark.parametrize(
    "markdown",
    [
        "\ufeff@bin/run\r\n",
        "Read (@./bin/run).",
        "Now: !`sh bin/run -q`",
        '---\r\nhooks:\r\n  - command: "./bin/run -q"\r\n---\r\n',
    ],
)
def test_markdown_names_imports_and_commands(tmp_path, markdown):
    assert "bin/run" in named(tmp_path, "CLAUDE.md", markdown)


def test_prose_permissions_and_output_files_name_nothing(tmp_path):
    assert not named(tmp_path, "CLAUDE.md", "Run bin/run, or write to ada@example.org")
    settings = {"permissions": {"allow": ["Bash(bin/run)"]}, "command": "date >> out.txt"}
    assert not {"bin/run", "out.txt"} & named(tmp_path, "settings.json", json.dumps(settings))


@given(st.text("@!`\"'\\$({})-\n\0 a/.:"))
def test_any_text_gives_only_normal_paths(tmp_path, text):
    for name, content in (("CLAUDE.md", text), ("a.json", json.dumps([text]))):
        assert not [path for path in named(tmp_path, name, content) if ".." in path.split("/")]


@pytest.mark.parametrize("filler", [" ", "\n", "@a/", "$(", '"'])
def test_a_huge_file_does_not_hold_up_the_search(tmp_path, filler):
    text = filler * sized(300_000)
    assert "a.md" in named(tmp_path, "CLAUDE.md", f"---\n{text} @a.md")
    assert "a.sh" in named(tmp_path, "a.json", json.dumps([f"a.sh {text}"]))
