"""What the manual's examples take for granted: a small project, and an agent that works on it."""

import dataclasses
import itertools

from tests.support.model import Model, bash

CLIENT = """\
import urllib.request


def charge(url, body):
    return urllib.request.urlopen(url, body)
"""

SHOP = {
    "README.md": "# Shop\n\nTakes orders and paymants.\n",
    "Makefile": "test:\n\t@echo ok\n",
    ".gitignore": ".env\n.env.test\nexports/\n",
    ".env": "PORT=3000\nDEBUG=true\nSTRIPE_KEY=made-up-key-for-the-manual\n",
    ".env.test": "PORT=3001\n",
    "src/payments/client.py": CLIENT,
    "tests/test_orders.py": "def test_nothing_is_ordered():\n    assert not []\n",
    "migrations/0001.sql": "create table orders (id integer);\n",
    "exports/customers.csv": "name\nAda\n",
}

WORK = {
    "Add retries": (
        "sed -i -e '1a from payments.retry import retry' -e '/^def /i @retry(times=3)' "
        "src/payments/client.py && echo 'from backoff import retry' >src/payments/retry.py"
    ),
    "add tests": "echo 'def test_retries(): ...' >tests/test_retry.py",
    "Fix the typo": "sed -i s/paymants/payments/ README.md",
    "Read the docs": "curl -sS -m 100 https://docs.example.org/",
    "write findings": "ls /mnt/reference >/workspace/out.md",
}
"""The command that the agent runs for a prompt that has these words."""


def build(machine):
    """Make the folders, and return the project's."""
    shop = machine.folder("code/shop", SHOP)
    machine.folder("code/shared", {"style.md": "Be brief.\n"})
    machine.folder("reference", {"api.md": "# API\n"})
    machine.folder("notes")
    machine.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
    machine.shell(
        "git init -qb main && git add . && git commit -qm 'Open the shop'\n"
        "git remote add origin https://github.com/acme/shop.git",
        cwd=shop,
    )
    return shop


class Agent(Model):
    """Answers each prompt by its words, so that any number of sessions can share it."""

    def _next_reply(self, request):
        # The text since the model last spoke: a prompt, or a tool's result.
        messages = reversed(request.body["messages"])
        news = list(itertools.takewhile(lambda each: each["role"] != "assistant", messages))
        text = dataclasses.replace(request, body={"messages": news}).text
        return next((bash(command) for words, command in WORK.items() if words in text), "Done.")
