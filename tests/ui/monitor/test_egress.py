"""The egress pane: following, filtering, and which host a key acts on."""

import math
import time
from pathlib import Path

import pytest
from textual.events import MouseScrollUp

from claude_box.config.layers import load_layers
from claude_box.host.inotify import LimitReached
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.policy.verdict import Question
from claude_box.store.record import State
from claude_box.ui.monitor import held
from claude_box.ui.monitor.model import feed
from tests.support.monitor import egress, egress_end, monitoring

ENDED = {"state": State.EXITED, "exit_code": 0}


def denials(first, last):
    return [egress(n, f"h{n}.test", "deny") for n in range(first, last + 1)]


def saved_hosts(stage):
    request = Request(overrides=Profile(workspace=Path("/srv/shop")))
    return load_layers(request, stage.folders).profile.allow


def question(connection, host):
    return Question(connection, host, 443, "not on the allowlist", time.time() + 600)


async def test_rows_follow_until_paused(stage):
    record = stage.session("aaaaaa", *denials(1, 50))
    async with monitoring(stage.folders) as viewer:
        await viewer.see("h50.test")
        stage.log(record, *denials(51, 100))
        await viewer.see("h100.test")
        await viewer.press("f")
        stage.log(record, *denials(101, 150))
        await viewer.see("paused", "150 denied")
        assert "h150.test" not in viewer.text
        await viewer.press("f")
        await viewer.see("h150.test")


async def test_rows_still_come_at_the_inotify_limit(stage, monkeypatch):
    def refuse():
        raise LimitReached

    monkeypatch.setattr(feed, "Inotify", refuse)
    record = stage.session("aaaaaa")
    async with monitoring(stage.folders) as viewer:
        await viewer.see("No connections")
        stage.log(record, *denials(1, 1))
        await viewer.see("h1.test")


async def test_wheel_pauses(stage):
    stage.session("aaaaaa", *denials(1, 50))
    async with monitoring(stage.folders) as viewer:
        await viewer.see("h50.test")
        table = viewer.panes.egress.table
        table.post_message(MouseScrollUp(table, 5, 5, 0, -1, 0, False, False, False))
        await viewer.see("paused")
        await viewer.lose_sight_of("h50.test")


async def test_growing_the_window_does_not_pause(stage):
    record = stage.session("aaaaaa", *denials(1, 50))
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        await viewer.see("h50.test")
        await viewer.pilot.resize_terminal(120, 50)
        await viewer.press("3", "+", "]", "[", "+")
        stage.log(record, *denials(51, 51))
        await viewer.see("h51.test")
        await viewer.see("following")


async def test_filter_applies_to_rows_that_come_later(stage):
    record = stage.session("aaaaaa", egress(1, "sand.test"), egress(2, "other.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("3", "/", *"SAND", "enter")
        await viewer.lose_sight_of("other.test")
        stage.log(record, egress(3, "later.test"), egress(4, "quicksand.test"))
        await viewer.see("quicksand.test")
        assert "later.test" not in viewer.text
        await viewer.press("escape")
        await viewer.see("later.test")


async def test_denied_and_by_host_tabs(stage):
    events = egress(1, "a.test"), *denials(2, 2), egress(3, "a.test"), egress_end(1, 1500, 20)
    stage.session("aaaaaa", *events)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("3", "]")
        await viewer.lose_sight_of("a.test")
        await viewer.see("DENY h2.test")
        await viewer.click("By host")
        await viewer.see("a.test:443 2 0 0 1 1.5 kB 20 B ▇▁")


async def test_tunnel_of_a_lost_session_is_not_open(stage):
    record = stage.session("aaaaaa", egress(1, "a.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.see("a.test:443 open")
        stage.lose(record)
        await viewer.see("a.test:443 - -")


async def test_key_acts_on_the_selected_row_while_others_stream_in(stage):
    record = stage.session("aaaaaa", *denials(1, 3), **ENDED)
    async with monitoring(stage.folders) as viewer:
        await viewer.click("h2.test")
        stage.log(record, *denials(4, 200))
        await viewer.see("200 denied")
        await viewer.press("A")
        await viewer.until(lambda: viewer.toasts)
        assert saved_hosts(stage) == ("h2.test:443",)


async def test_key_with_nothing_selected_only_proposes_the_last_denied_host(stage):
    stage.session("aaaaaa", *denials(1, 2), egress(3, "allowed.test"), **ENDED)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("A")
        await viewer.see(">", "DENY h2.test")
        assert saved_hosts(stage) == ()
        await viewer.choose("A", "h2.test:443")
        await viewer.until(lambda: saved_hosts(stage) == ("h2.test:443",))


async def test_key_is_refused_when_the_held_host_has_just_changed(stage, monkeypatch):
    record = stage.session("aaaaaa", questions=(question(1, "read.test"),))
    async with monitoring(stage.folders) as viewer:
        await viewer.until(lambda: viewer.app.held.settled)
        monkeypatch.setattr(held, "SETTLE_SECONDS", math.inf)
        stage.update(record, questions=(question(2, "unread.test"),))
        await viewer.see("HELD shop → unread.test:443")
        await viewer.press("a")
        assert "just changed" in viewer.toasts[0]
        monkeypatch.setattr(held, "SETTLE_SECONDS", 0)
        await viewer.press("a")
        await viewer.see("Could not allow unread.test:443")


async def test_selection_and_held_host_are_told_apart(stage):
    stage.session("aaaaaa", *denials(1, 1), questions=(question(2, "held.test"),))
    async with monitoring(stage.folders) as viewer:
        await viewer.see("HELD shop → held.test:443", "y once")
        await viewer.press("3", "k")
        await viewer.see("h1.test:443 y once")
        await viewer.see("HELD shop → held.test:443", "ctrl+\\ answer")
        await viewer.press("escape")
        await viewer.see("HELD shop → held.test:443", "y once")


@pytest.mark.parametrize(
    "event",
    [
        egress(1, "*.com", "deny"),
        egress(1, "github", "deny", port=None),
        egress(1, "a.test", via="broker"),
        egress(1, "localhost", "deny", rule="local-address"),
    ],
    ids=["wildcard", "group", "model-api", "local-address"],
)
async def test_row_that_is_not_one_proxied_host_cannot_become_a_rule(stage, event):
    stage.session("aaaaaa", event, **ENDED)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("3", "k", "A")
        await viewer.see("No host rule applies")
        assert saved_hosts(stage) == ()


async def test_long_host_shows_its_end_and_the_bar_shows_it_all(stage):
    host = "api.github.com." + "x" * 40 + ".evil.test"
    stage.session("aaaaaa", egress(1, host, "deny"))
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        await viewer.see("DENY …", "x.evil.test:443")
        await viewer.press("3", "k")
        await viewer.see(f"{host}:443")
        await viewer.press("enter")
        await viewer.see("deny: not on the allowlist")


async def test_unreadable_log_is_not_shown_as_an_empty_one(stage):
    record = stage.session("aaaaaa")
    async with monitoring(stage.folders) as viewer:
        await viewer.see("No connections")
        record.log.unlink()
        await viewer.see("The log cannot be read")


async def test_a_count_of_any_size_fits_its_column_and_is_exact_in_the_details(stage):
    stage.session(
        "aaaaaa",
        egress(0, "a.test", count=4321),
        egress(0, "b.test", count=654_321),
        egress(0, "c.test", "deny", count=7_654_321),
    )
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        for shown in ("allow ×4.3k a.test", "allow ×654k b.test", "DENY ×7.6M c.test"):
            await viewer.see(shown)
        await viewer.press("3", "k")
        await viewer.press("enter")
        await viewer.see("deny ×7,654,321")
