"""The manual's commands parse, its profiles load, and what it points to exists.

`tests/manual` runs the commands. These checks need no box, and cover the skipped commands too.
"""

import re
import shlex
import subprocess

import pytest

from claude_box.cli.main import parse
from claude_box.cli.parsing.table import COMMANDS, find_command
from claude_box.config.profiles import Profiles
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from tests.manual import pages
from tests.manual.pages import PAGES, ROOT
from tests.support.arguments import parse_request


def blocks(*languages):
    for page in PAGES:
        for block in pages.blocks(page.read_text(), *languages):
            yield page.name, block


def commands():
    """The arguments of each `claude-box` in an example."""
    for page, block in blocks("sh"):
        for line in block.replace("\\\n", " ").splitlines():
            found = re.search(r"(?:^|[|(] ?)claude-box( .*|$)", line)
            if found:
                lexer = shlex.shlex(found[1], posix=True, punctuation_chars="|<>);&")
                lexer.whitespace_split = True
                words = [*lexer, "|"]
                end = next(at for at, word in enumerate(words) if word[:1] in [*"|<>);&"])
                yield pytest.param(words[:end], id=f"{page}:{found[1]}")


@pytest.mark.parametrize("words", list(commands()))
def test_command_parses(words):
    assert callable(parse(words))
    name, rest = find_command(words)
    if name in (None, "run"):
        parse_request([word for word in rest if word not in ("--dry-run", "--help")])


def test_every_example_is_valid_shell():
    subprocess.run(["bash", "-n"], input="".join(b for _, b in blocks("sh")), text=True, check=True)


def test_no_command_is_in_a_block_that_is_not_run():
    """A synopsis has a word in capitals, such as SESSION."""
    assert list(blocks("bash", "shell", "console")) == []
    lines = [line for _, block in blocks("") for line in block.splitlines()]
    assert [line for line in lines if re.fullmatch(r"claude-box (?!.*\b[A-Z]{2}).*", line)] == []


@pytest.mark.parametrize(("page", "text"), list(blocks("yaml")), ids=lambda text: text[:20])
def test_profile_loads(page, text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)
    assert Profiles(Folders.of_user()).load(str(tmp_path / "example.yaml")) != Profile()


@pytest.mark.parametrize("page", PAGES, ids=pages.name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_readme_lists_every_page():
    readme, *others = PAGES
    assert [name for name in map(pages.name_of, others) if name not in readme.read_text()] == []


def test_reference_has_every_command_and_option():
    reference = (ROOT / "docs/command-line.md").read_text()
    words = {word for name in COMMANDS for word in name.split()}
    words |= {option for command in COMMANDS.values() for option in command.all_options}
    assert sorted(words - set(re.findall(r"[\w-]+", reference))) == []


def test_every_test_that_the_manual_names_exists():
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()
