"""A session that needs the user is seen from every screen, and announced."""

import time

import pytest

from claude_box.control import client
from claude_box.policy.verdict import Question
from claude_box.store.record import Activity, EndReason, MountRecord, State
from claude_box.ui.app import ClaudeBoxApp
from claude_box.ui.monitor import announcements, held
from tests.support.monitor import NOON, monitoring

ASKING = {"activity": Activity.WAITING, "asks": "Which database?"}


def holding(host, seconds=600):
    return {"questions": (Question(1, host, 443, "not on the allowlist", time.time() + seconds),)}


@pytest.fixture
def requests(monkeypatch):
    """What the TUI asks of sessions. These have no supervisor; the real ones are in e2e/."""
    made = []
    monkeypatch.setattr(held, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(client, "allow", lambda record, rule, once: made.append((record.id, rule)))
    monkeypatch.setattr(client, "stop", lambda record: made.append((record.id, "stop")))
    return made


@pytest.fixture
def written(monkeypatch):
    texts = []
    monkeypatch.setattr(ClaudeBoxApp, "_write", lambda _, text: texts.append(text))
    return texts


async def test_those_that_need_the_user_come_first_and_one_key_goes_round_them(stage):
    stage.session("aaaaaa", started=NOON + 2)
    stage.session("bbbbbb", started=NOON + 1, **ASKING)
    stage.session("cccccc", **holding("cdn.test"))
    async with monitoring(stage.folders, "aaaaaa") as viewer:
        assert [row.id[0] for row in viewer.panes.sessions.table.rows] == ["b", "c", "a"]
        await viewer.press("!")
        await viewer.see_row("bbbbbb", "asks: Which database?")
        await viewer.click("2 need you")
        await viewer.see_row("cccccc", "held cdn.test:443")
        await viewer.press("!")
        await viewer.see_row("bbbbbb")


async def test_another_sessions_connection_is_answered_and_the_selected_ones_first(stage, requests):
    stage.session("aaaaaa", label="idle")
    stage.session("bbbbbb", label="early", **holding("early.test", 300))
    stage.session("cccccc", label="late", **holding("late.test"))
    async with monitoring(stage.folders, "aaaaaa") as viewer:
        await viewer.see("HELD early → early.test:443", "1 more", "A this project")
        await viewer.click("y once")
        await viewer.press("k")
        await viewer.see("HELD late → late.test:443")
        await viewer.press("a")
        await viewer.until(lambda: len(requests) == 2)
    assert requests == [("bbbbbb", "early.test:443"), ("cccccc", "late.test:443")]


async def test_a_connection_is_answered_from_a_dialog_which_stays_as_it_was(stage, requests):
    record = stage.session("aaaaaa", label="shop")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("R", "ctrl+u", *"yay")
        stage.update(record, **holding("cdn.test"))
        await viewer.see("HELD shop → cdn.test:443", "ctrl+\\ answer")
        await viewer.click("ctrl+\\ answer")
        await viewer.see("y once", "x deny")
        await viewer.press("y")
        await viewer.until(lambda: requests == [("aaaaaa", "cdn.test:443")])
        await viewer.see("│ yay │")


async def test_an_answer_that_comes_too_late_reaches_no_other_host_and_no_dialog(stage, requests):
    record = stage.session("aaaaaa", label="shop", **holding("read.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("s", "ctrl+backslash")
        stage.update(record, **holding("unread.test"))
        await viewer.see("read.test:443 is no longer waiting")
        await viewer.press("y")
        await viewer.see("HELD shop → unread.test:443")
        await viewer.see("Stop shop?")
    assert requests == []


async def test_news_rings_once_and_what_was_there_at_the_start_does_not(stage, written):
    stage.session("aaaaaa", **ASKING)
    record = stage.session("bbbbbb", label="docs", terminal=True)
    stopped = stage.session("cccccc")
    async with monitoring(stage.folders) as viewer:
        stage.update(stopped, state=State.EXITED, exit_code=143, end_reason=EndReason.STOPPED)
        for change, shown in (
            (holding("a.test"), "held a.test"),
            (holding("b.test"), "held b.test"),
            ({"questions": (), "turns": 1, "activity": Activity.IDLE}, "idle"),
            ({"state": State.EXITED, "exit_code": 3}, "exit 3"),
        ):
            record = stage.update(record, **change)
            await viewer.see(shown)
    news = ("needs you: held a.test:443", "has finished its turn", "has ended: exit 3")
    assert written == [text for n in news for text in ("\a", f"\x1b]9;claude-box: docs {n}\a")]


async def test_the_desktop_gets_text_from_a_program_that_no_box_wrote(
    stage, written, tmp_path, monkeypatch
):
    for folder in ("workspace", "system"):
        program = tmp_path / folder / "notify-send"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nprintf "%s\\n" {folder} "$@" >{tmp_path}/sent\n')
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/workspace:{tmp_path}/system")
    monkeypatch.setenv("DISPLAY", ":made-up")
    mounts = (MountRecord(str(tmp_path / "workspace"), "/workspace", True),)
    record, sent = stage.session("aaaaaa", label="shop", mounts=mounts), tmp_path / "sent"
    async with monitoring(stage.folders) as viewer:
        stage.update(record, activity=Activity.WAITING, asks="<a href=x>\x1b")
        lines = await viewer.until(lambda: sent.exists() and sent.read_text().splitlines())
    assert (lines[0], lines[-1]) == ("system", r"shop needs you: asks: &lt;a href=x&gt;\\x1b")
    assert written == ["\a"]


async def test_the_palette_turns_the_bell_off(stage, written):
    record = stage.session("aaaaaa")
    async with monitoring(stage.folders) as viewer:
        commands = viewer.app.get_system_commands(viewer.monitor)
        next(each for each in commands if "bell" in each.title).callback()
        await viewer.until((stage.folders.config / "quiet").exists)
        stage.update(record, **ASKING)
        await viewer.see("Which database?")
    assert written == []


def test_a_notification_cannot_end_its_own_escape_sequence():
    sequence = announcements.for_terminal("a\a\x1b\\\x9c", in_tmux=True)
    assert sequence == "\x1bPtmux;\x1b\x1b]9;claude-box: a\\x07\\x1b\\\\x9c\a\x1b\\"
