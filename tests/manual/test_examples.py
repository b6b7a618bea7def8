"""The manual's commands do what it says. `pages.py` has the rules for writing one."""

import contextlib
import re

import pytest

from claude_box.agents.table import AGENTS
from tests.manual import scene
from tests.manual.pages import PAGES, examples, name_of
from tests.manual.reader import Reader
from tests.support.agents import agent_on
from tests.support.machine import CLAUDE_BOX, Machine, account

pytestmark = pytest.mark.box


def commands_to_run(text):
    return [each.text for e in examples(text) for each in e.commands if not each.is_skipped]


@pytest.fixture
def follow(terminals):
    """Follows a page as an ordinary user with a new account, from the project's folder."""
    with contextlib.ExitStack() as stack:

        def follow(text):
            machine = stack.enter_context(contextlib.closing(Machine(account("user"))))
            for program in (CLAUDE_BOX, CLAUDE_BOX.with_name("claude-boxed")):
                (machine.root / "bin" / program.name).symlink_to(program)
            named = re.findall(r"--agent[ =](\w+)", "\n".join(commands_to_run(text)))
            for name in set(named) & set(AGENTS):
                stack.enter_context(agent_on(machine, name))
            machine.env |= stack.enter_context(contextlib.closing(scene.Agent())).env
            Reader(machine, terminals(size=(160, 40)), scene.build(machine)).follow(text)

        yield follow


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands_to_run(page.read_text())], ids=name_of
)
def test_a_page_does_what_it_says(page, follow):
    follow(page.read_text())


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("<!-- not run: no -->\n```sh\nfalse\n```\n```sh\nfalse | cat\n```", "line 6: false . cat"),
        ("```sh\nfalse # exits 1\ntrue # exits 1\n```", "line 3: true"),
        ("<!-- given: n=1 -->\n```sh\necho $n; echo 2\n```\n```text\n2\n1\n```", "no '1'"),
    ],
)
def test_a_page_that_is_wrong_fails(page, complaint, follow):
    with pytest.raises(AssertionError, match=complaint):
        follow(page)
