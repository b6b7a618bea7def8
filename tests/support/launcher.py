"""Runs the launcher on a scratch account, and reads it as a user does."""

import contextlib
import shutil

import pytest
from textual.events import Paste

from claude_box.folders import Folders
from claude_box.ui.app import ClaudeBoxApp
from tests.support.arguments import parse_request
from tests.support.monitor import Viewer

DOTENV = "PAYMENTS_API_KEY=pk4Jm9Qz7Lw2Vn8Rt5Yb3Hd6\n"


class User(Viewer):
    """At the launcher of a running app."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def launcher(self):
        return self.app.get_screen("launcher")

    @property
    def command(self):
        return self.launcher.draft.command()

    async def settled(self):
        """Wait for the probes of the current request."""
        await self.until(lambda: self.launcher.report.stage.name == "DONE")
        await self.pilot.pause()
        return self.launcher.report

    async def launch_is_over(self):
        await self.until(lambda: self.launcher._launch.is_finished)

    async def type(self, text):
        """As one paste, since the pilot waits after every key."""
        self.app.post_message(Paste(text))
        await self.pilot.pause()

    async def fill_in(self, key, text):
        """Press a key, unless it is None, and replace the text in the field that has the focus."""
        await self.press(*filter(None, (key, "ctrl+u")))
        await self.type(text)
        await self.press("enter")

    async def pick(self, key, name):
        """Open a menu and choose from it."""
        await self.press(key)
        choices = self.app.screen.query_one("Choices")
        await self.until(lambda: choices.options)
        names = [option.prompt.plain[2:] for option in choices.options]
        index = next(index for index, each in enumerate(names) if name in each)
        await self.press("home", *["down"] * index, "enter")


@contextlib.asynccontextmanager
async def launching(*arguments, size=(120, 36), bare=False):
    """As `claude-box ui ARGUMENTS` would open it, or with `bare` as `claude-box` would."""
    request = None if bare else parse_request(list(map(str, arguments)))
    async with ClaudeBoxApp(request, Folders.of_user()).run_test(size=size) as pilot:
        await pilot.pause()
        yield User(pilot)


@pytest.fixture
def shop(one_machine, cleared_environment, monkeypatch):
    """The current directory, in the home of `one_machine`, whose environment this process has."""
    for name, value in one_machine.env.items():
        monkeypatch.setenv(name, value)
    folder = one_machine.folder("shop", {".env": DOTENV, "src/app.py": "print()\n"})
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def hold(shop, one_machine):
    """A file. While it exists, no box starts."""
    file = one_machine.root / "hold"
    script = (
        f'#!/bin/sh\nwhile [ -e {file} ]; do sleep .05; done\nexec {shutil.which("bwrap")} "$@"'
    )
    one_machine.write(one_machine.root / "bin/bwrap", script).chmod(0o755)
    yield file
    file.unlink(missing_ok=True)
