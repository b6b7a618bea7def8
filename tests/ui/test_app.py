"""What every screen shares: help, the palette, themes and NO_COLOR."""

import asyncio
import re
import subprocess
import sys

import pytest

from claude_box.ui.app import ClaudeBoxApp
from tests.support.launcher import launching


async def test_help_lists_the_keys_of_the_screen_that_is_open(shop):
    async with launching(size=(120, 70)) as user:
        await user.press("?")
        await user.see("w Pick the workspace")
        await user.see("space Hide, show, watch or mask it")
        assert "Stop the session" not in user.text
        await user.press("?", "escape", "?")
        await user.see("s Stop the session")
        assert "Pick the workspace" not in user.text


async def test_the_palette_runs_what_a_key_does(shop):
    async with launching() as user:
        await user.press("ctrl+p")
        await user.type("read-only or w")
        await user.see("(space)")
        await user.lose_sight_of("Add a mount")
        await user.press("enter")
        await user.see("/workspace ro")


async def test_the_theme_is_kept_for_next_time(shop):
    async with launching() as user:
        assert user.app.theme == "claude-box"
        user.app.action_change_theme()
        await user.see("Search for themes")
        await user.type("gruvb")
        await user.lose_sight_of("dracula")
        await user.see("gruvbox")
        await user.press("enter")
        await user.until(lambda: user.app.theme == "gruvbox")
        await user.pilot.pause()
    async with launching() as user:
        assert user.app.theme == "gruvbox"


async def test_every_theme_draws_the_launcher_and_a_dialog(shop):
    async with launching() as user:
        await user.press("m")
        for theme in ("textual-light", "ansi-dark", "ansi-light"):
            user.app.theme = theme
            await user.pilot.pause()
            await user.see("An alias such as opus")


@pytest.mark.parametrize("turns", [0, 1, 2, 4, 8])
@pytest.mark.parametrize("first", [None, "aaaaaa"], ids=["monitor", "launcher"])
async def test_quitting_while_a_screen_opens_is_no_error(shop, stage, first, turns):
    stage.session("aaaaaa")
    app = ClaudeBoxApp(None, stage.folders, first)
    async with app.run_test() as pilot:
        await pilot.pause()
        (app.open_launcher if first else app.open_monitor)()
        for _ in range(turns):
            await asyncio.sleep(0)
        app.exit()
    assert app.return_code == 0


@pytest.mark.box
def test_no_color_sends_no_colour_and_still_shows_the_cursor(one_machine, terminals):
    def styles(env):
        terminal = terminals(one_machine, cwd=one_machine.folder("shop"), env=env)
        terminal.wait_for("probes of a real box")
        terminal.type("?")
        terminal.wait_for("Launch the session")
        sequences = re.findall(rb"\x1b\[([0-9;]*)m", terminal.output)
        return {int(number) for each in sequences for number in each.split(b";") if number}

    colours = {*range(30, 39), *range(40, 49), *range(90, 108)}
    assert styles({}) & colours
    plain = styles({"NO_COLOR": "1"})
    assert not plain & colours
    assert 7 in plain


def test_the_first_frame_does_not_wait_for_engines_or_yaml():
    script = "import sys, claude_box.ui.app, claude_box.ui.launcher.screen; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = ("yaml", "watchfiles", "claude_box.engines", "claude_box.gateway", "claude_box.guards")
    assert "textual" in loaded
    assert not [name for name in loaded if name.startswith(heavy)]
