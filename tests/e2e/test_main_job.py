"""The real Claude Code in a real box, against a scripted model."""

import json

import pytest

from claude_box.agents.claude.conversations import conversations
from claude_box.folders import Folders
from tests.support.model import API_KEY, Call, bash, search_box


def test_reads_one_tree_and_writes_the_other(machine, model):
    reference = machine.folder("reference", {"facts.txt": "the sky is green"})
    notes = machine.folder("notes")
    model.script(
        Call("Read", file_path="/mnt/reference/facts.txt"),
        Call("Write", file_path="/workspace/out.md", content="# Findings\n"),
        bash("touch /mnt/reference/new"),
        "Written.",
    )
    prompt = "Read /mnt/reference, write findings to /workspace/out.md"
    done = machine.run("--ro", reference, notes, "-p", prompt, env=model.env)

    assert (done.returncode, done.stdout) == (0, "Written.\n"), done.stderr
    assert prompt in model.turns[0].text
    assert "the sky is green" in model.results[0].text
    assert (notes / "out.md").read_text() == "# Findings\n"
    assert (notes / "out.md").stat().st_uid == machine.uid
    assert "Read-only file system" in model.results[2].text
    assert [path.name for path in (*reference.iterdir(), *notes.iterdir())] == [
        "facts.txt",
        "out.md",
    ]
    egress = [event for event in machine.events() if event["kind"] == "egress"]
    assert {(event["verdict"], event["via"]) for event in egress} == {("allow", "broker")}
    assert len(egress) >= len(model.requests) == 4


def test_write_to_read_only_workspace_fails_with_erofs(machine, model):
    shop = machine.folder("shop")
    model.script(bash("touch made"), "Refused.", bash("touch made"), "Made.")
    machine.run("--ro-workspace", shop, "-p", "go", env=model.env)
    assert "Read-only file system" in model.results[0].text
    assert not (shop / "made").exists()
    machine.run(shop, "-p", "go", env=model.env)
    assert (shop / "made").exists()


def test_conversations_never_cross_workspaces(machine, model):
    shop, blog = machine.folder("shop"), machine.folder("blog")
    machine.run(shop, "-p", "about the shop", env=model.env)
    machine.run(blog, "-p", "about the blog", env=model.env)
    model.script(bash("grep -rl 'about the blo[g]' ~; grep -rl 'about the sho[p]' ~ | wc -l"))
    machine.run(shop, "-c", "-p", "go on", env=model.env)
    assert "about the shop" in model.turns[-1].text
    assert "about the blog" not in model.turns[-1].text
    assert model.results[0].text == "1"

    (kept,) = conversations(Folders(*[machine.state] * 4), blog)
    assert kept.title == "about the blog"
    assert machine.run(shop, "-r", kept.id, "-p", "go on", env=model.env).returncode != 0
    assert machine.run(blog, "-r", kept.id, "-p", "go on", env=model.env).returncode == 0
    assert "about the blog" in model.turns[-1].text


def test_real_key_reaches_the_model_and_is_nowhere_in_the_box(machine, model):
    shop = machine.folder("shop")
    model.script(search_box(API_KEY), search_box("claude-box-placeholder"))
    done = machine.run(shop, "-p", "go", env=model.env)
    assert {request.headers["x-api-key"] for request in model.requests} == {API_KEY}
    assert model.results[0].text == "searched"
    assert "/environ" in model.results[1].text
    assert API_KEY not in done.stdout + done.stderr
    assert machine.shell(f"grep -rl {API_KEY} ~", check=False).stdout == ""


def test_interactive_run_starts_with_no_dialog(machine, model, terminals):
    shop = machine.folder("shop")
    model.script("First answer.", bash("echo typed > typed.txt"), "Second answer.")
    options = ("--ro", machine.folder("reference"), "--prompt", "hello")
    terminal = terminals(machine, *options, ".", cwd=shop, env=model.env)
    terminal.wait_for("First answer.")
    terminal.paste("make the file")
    terminal.wait_for("make the file")
    terminal.type("\r")
    terminal.wait_for("Second answer.")
    assert (shop / "typed.txt").read_text() == "typed\n"
    terminal.type("/exit")
    terminal.wait_for("/exit")
    terminal.type("\r")
    assert terminal.wait() == 0
    assert terminal.is_restored
    assert {event.get("verdict") for event in machine.events()} == {None, "allow"}


def test_piped_input_is_the_prompt(machine, model):
    shop = machine.folder("shop", {"x": "line one\nlíne two\n"})
    done = machine.shell(f"cat x | {machine.program[0]} -p", cwd=shop, env=model.env)
    assert done.stdout == "Done.\n"
    assert "line one\nlíne two" in model.turns[0].text


@pytest.mark.parametrize("form", ["json", "stream-json"])
def test_stdout_is_only_claude_codes_json(one_machine, model, form):
    shop = one_machine.folder("shop")
    done = one_machine.run(shop, "--output-format", form, "-p", "go", env=model.env)
    assert [json.loads(line) for line in done.stdout.splitlines()][-1]["result"] == "Done."


def test_model_is_told_of_mounts_the_briefing_and_the_users_text(one_machine, model):
    shop, odd = one_machine.folder("shop"), one_machine.folder("a b:c,é")
    extra = ("--append-system-prompt", "Speak in rhyme.", "--model", "claude-haiku-4-5")
    one_machine.run(shop, odd, *extra, "--print=--help me", env=model.env)
    told = model.turns[0].text
    assert "inside claude-box" in told
    assert "Speak in rhyme." in told
    assert "--help me" in told
    assert told.count("/mnt/a b:c,é") >= 2  # By the briefing, and by Claude Code itself.
    assert model.turns[0].body["model"] == "claude-haiku-4-5"


def test_users_prompt_file_does_not_displace_the_briefing(one_machine, model):
    shop = one_machine.folder("shop", {"style.md": "Speak in rhyme."})
    one_machine.run(shop, "-p", "go", "--", "--append-system-prompt-file=style.md", env=model.env)
    assert "inside claude-box" in model.turns[0].text
    assert "Speak in rhyme." in model.turns[0].text


def test_resumed_conversation_gets_the_new_boxs_briefing(one_machine, model):
    shop = one_machine.folder("shop")
    one_machine.run(shop, "-p", "go", env=model.env)
    one_machine.run("--ro-workspace", shop, "-c", "-p", "go on", env=model.env)
    assert "/workspace (writable)" in model.turns[0].text
    assert "/workspace (read-only)" in model.turns[1].text


def test_exec_has_claude_code_and_the_broker_when_the_host_does(one_machine, model):
    shop = one_machine.folder("shop")
    done = one_machine.run(shop, "--exec", "claude -p go", env=model.env)
    assert done.stdout == "Done.\n"
    assert model.turns[0].headers["x-api-key"] == API_KEY
    without = one_machine.run(shop, "--exec", "env | grep -c ANTHROPIC; true")
    assert (without.returncode, without.stdout) == (0, "0\n")
