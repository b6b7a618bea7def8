"""The manual's commands parse, its profiles load, and what it points to exists."""

import re
import shlex
from pathlib import Path

import pytest

from claude_box.cli.main import parse
from claude_box.cli.parsing.table import COMMANDS, find_command
from claude_box.config.profiles import Profiles
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from tests.support.arguments import parse_request

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    for page in PAGES:
        for block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
            if block[0] in language:
                yield page.name, block[1]


def commands():
    """Examples, which unlike a synopsis have no `[OPTIONS]`."""
    for page, block in blocks(("sh", "")):
        for line in block.replace("\\\n", " ").splitlines():
            found = re.search(r"(?:^|[|(] ?)claude-box( .*|$)", line)
            if found and not re.search(r"\[[A-Za-z-]", line):
                lexer = shlex.shlex(found[1], posix=True, punctuation_chars="|<>)")
                lexer.whitespace_split = True
                words = [*lexer, "|"]
                end = next(at for at, word in enumerate(words) if word in ("|", ">", "<", ")"))
                yield pytest.param(words[:end], id=f"{page}:{found[1]}")


@pytest.mark.parametrize("words", list(commands()))
def test_command_parses(words):
    assert callable(parse(words))
    name, rest = find_command(words)
    if name in (None, "run"):
        parse_request([word for word in rest if word not in ("--dry-run", "--help")])


@pytest.mark.parametrize(("page", "text"), list(blocks(("yaml",))), ids=lambda text: text[:20])
def test_profile_loads(page, text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)
    assert Profiles(Folders.of_user()).load(str(tmp_path / "example.yaml")) != Profile()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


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
