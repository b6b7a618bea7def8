"""Finding the command, help, and the `profile` commands, through the installed program."""

import inspect
import json
import re
import subprocess
import sys
from types import GenericAlias

import pytest

from claude_box import __version__
from claude_box.cli.main import main, parse
from claude_box.cli.parsing.help import help_for
from claude_box.cli.parsing.table import COMMANDS, arguments_of, load
from claude_box.cli.parsing.words import SHORT, Words


def command_of(*words):
    return parse(words).args[0]


def test_a_first_word_that_names_a_command_is_that_command_even_beside_such_a_folder(
    tmp_path, monkeypatch
):
    (tmp_path / "scan").mkdir()
    monkeypatch.chdir(tmp_path)
    assert command_of("scan") == "scan"
    assert command_of("./scan") == command_of("run", "scan") == "run"
    assert command_of("verify-egress") == "verify"


@pytest.mark.parametrize("words", [["ls", "-la", "--", "x"], ["--", "ls", "-la", "--", "x"]])
def test_exec_does_not_look_into_its_command(words):
    assert parse(["exec", "shop", *words]).args[1].rest == ("ls", "-la", "--", "x")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["verfy"], "did you mean verify?"),
        (["--profile", "dev", "verify"], "the command comes before its options"),
        (["fix the tests"], "A prompt follows -p"),
        (["logs"], "logs needs SESSION"),
        (["allow", "shop"], "allow needs RULE"),
        (["attach", "a", "b"], "attach does not take b"),
        (["stop"], "stop needs SESSION or --all"),
        (["rm", "a", "--ended"], "not both"),
        (["--budget", "1.5"], "not a number of tokens"),
        (["--budget", "9k", "--auth", "inside"], "a budget cannot be kept"),
        (["ls", "--ro", "x"], "unknown option --ro"),
        (["logs", "a", "--json", "--output"], "only one of"),
        (["why", "reed", "x"], "did you mean read?"),
        (["profile", "shwo"], "usage: claude-box profile show"),
        (["profile", "save", "x", "-c"], "--continue is for one run"),
        (["completion", "csh"], "not a choice"),
        (["--engine", "\x1b[2J"], "\\x1b"),
    ],
)
def test_bad_usage_exits_2_and_speaks_on_stderr(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words) == 2
    out, err = capsys.readouterr()
    assert (out, message in err, "\x1b" in err) == ("", True, False), err


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_function_takes_what_its_row_gives(name):
    command = COMMANDS[name]
    samples = {"ACTION": "read", "SHELL": "bash"}
    words = Words(tuple((None, samples.get(each, "a.test")) for each in command.operands))
    arguments = list(arguments_of(name, words))
    for function in (command.function, *command.instead.values()):
        signature = inspect.signature(load(function), eval_str=True)
        for parameter, value in signature.bind(*arguments).arguments.items():
            kind = signature.parameters[parameter].annotation
            assert isinstance(value, kind.__origin__ if isinstance(kind, GenericAlias) else kind)
    assert all(option.help for option in command.options.values())


def test_version(one_machine):
    assert one_machine.run("--version").stdout == f"claude-box {__version__}\n"


def test_with_no_terminal_a_bare_claude_box_prints_help(one_machine):
    done = one_machine.run()
    assert (done.returncode, done.stdout) == (0, help_for(None) + "\n")


def test_help_fits_two_screens_leads_with_examples_and_names_every_command():
    lines = help_for(None).splitlines()
    assert len(lines) <= 48
    assert lines[2].startswith("  claude-box ")
    assert {name.split()[-1] for name in COMMANDS} <= set(re.findall(r"\w+", help_for(None)))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_each_option_of_a_command_and_no_other(name, capsys):
    assert main([*name.split(), "--help"]) == 0
    text = capsys.readouterr().out
    command = COMMANDS[name]
    options = command.all_options if name == "run" else command.options
    assert set(re.findall(r"--[a-z][\w-]*", text)) | {"--help"} >= set(options)
    assert set(re.findall(r"--[a-z][\w-]*", text)) <= {*command.all_options, *SHORT.values()}
    assert max(map(len, text.splitlines())) <= 80


def test_saved_options_can_be_listed_shown_and_added_to(one_machine):
    shop = one_machine.folder("shop")
    run = one_machine.run
    assert (
        run("profile", "save", "shop", "--profile", "review", "--effort=high", shop).returncode == 0
    )
    assert run("profile", "save", "shop", "--allow", "a.test").returncode == 0

    listed = json.loads(run("profile", "list", "--json").stdout)
    assert {"name": "shop", "description": "", "builtin": False} in listed
    shown = run("profile", "show", "shop").stdout
    for line in ("path: ~/shop", "read_only: true", "- a.test", "- --effort=high"):
        assert line in shown


def test_planning_a_default_launch_imports_nothing_heavy(one_machine):
    script = """
import os, sys
from claude_box.cli.main import parse
from claude_box.cli.parsing.grammar import SESSION_OPTIONS, to_request
from claude_box.cli.parsing.words import split
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
request = to_request(split(["--exec", "true"], SESSION_OPTIONS))
make_plan(request, Folders.of_user(), os.environ, terminal=False)
print(*sys.modules)
"""
    options = one_machine.options(cwd=one_machine.folder("shop"), text=True)
    modules = set(subprocess.check_output([sys.executable, "-c", script], **options).split())
    assert "claude_box.policy.plan" in modules
    assert not modules & {"yaml", "textual", "difflib", "subprocess", "h11", "idna"}


@pytest.mark.box
def test_a_plain_command_runs_without_the_heavy_imports(one_machine):
    one_machine.program = [sys.executable, "-X", "importtime", *one_machine.program]
    done = one_machine.run("--exec", "true", cwd=one_machine.folder("shop"))
    assert done.returncode == 0, done.stderr
    modules = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    assert "claude_box.session.supervisor" in modules
    libraries = ("textual", "yaml", "h11", "bittty", "idna", "pickle", "blake3", "tomllib")
    libraries += ("graphql", "cryptography", "pathspec")
    own = ("changes", "diagnostics", "ui", "control.messages", "engines.container")
    own += ("gateway.proxy", "session.changes", "session.console", "session.daemon")
    own += ("gateway.github", "launch.github", "policy.github")
    own += ("host.masking", "policy.harmless", "host.indexes", "agents.claude.setup")
    heavy = tuple(f"{name}." for name in (*libraries, *(f"claude_box.{each}" for each in own)))
    assert [name for name in modules if f"{name}.".startswith(heavy)] == []
    # Each module takes a third of a millisecond. Before raising this, see what can load later.
    assert sum(name.startswith("claude_box") for name in set(modules)) <= 290


def test_what_only_serves_a_running_box_is_imported_while_the_box_is_made():
    script = "import sys, claude_box.cli.commands.run, claude_box.agents.claude.agent;"
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{script}print(*sys.modules)"], text=True
    )
    later = ("session.services", "session.tool_policy", "session.clients", "control")
    later += ("gateway.gateway", "gateway.broker", "gateway.filtering", "gateway.providers")
    assert "claude_box.session.supervisor" in loaded.split()
    assert {f"claude_box.{name}" for name in later} & set(loaded.split()) == set()


def test_saving_again_with_another_profile_keeps_what_was_saved(capsys):
    assert main(["profile", "save", "shop", "--effort=high", "--deny", "a.test"]) == 0
    assert main(["profile", "save", "shop", "--profile", "review", "~/later"]) == 0
    assert "~/later is not a directory" in capsys.readouterr().err
    assert main(["profile", "show", "shop"]) == 0
    shown = capsys.readouterr().out
    assert all(line in shown for line in ("--effort=high", "- a.test", "read_only: true"))


@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [(">/dev/full", 125, "claude-box: No space left on device\n"), (">&-", 0, "")],
)
def test_output_that_has_nowhere_to_go_is_no_traceback(one_machine, redirection, status, message):
    command = ["sh", "-c", f'"$0" -m claude_box profile show {redirection}', sys.executable]
    done = subprocess.run(command, **one_machine.options(text=True), stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (status, message)
