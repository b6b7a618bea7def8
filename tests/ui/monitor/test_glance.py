"""What the rows say, and the keys that narrow them, copy from them and clear them."""

import pytest
from textual.events import Key

from claude_box.policy.verdict import Verdict
from claude_box.store.record import MountRecord, RuleRecord, State
from claude_box.terminal.background import says_light
from claude_box.ui.monitor.model.target import has_user_allowed
from claude_box.ui.monitor.model.traffic import HostTraffic
from tests.support.monitor import NOON, egress, egress_end, monitoring, tool

ENDED = {"state": State.EXITED, "exit_code": 0}


async def test_a_filter_belongs_to_its_pane(stage):
    mounts = (MountRecord("/srv/a", "/mnt/pears", False), MountRecord("/srv/b", "/mnt/figs", False))
    events = tool("Bash", detail="eat pears"), tool("Bash", detail="eat figs")
    record = stage.session("aaaaaa", *events, topic="Count the pears", mounts=mounts)
    record.output.write_text("three pears\nno figs\n")
    stage.session("bbbbbb", topic="Dry the figs", started=NOON + 1)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("/", *"PEAR co", "enter")
        await viewer.see("/PEAR co; 1 of 2")
        for keys in (["2"], ["]"], ["]", "]"]):
            await viewer.press(*keys)
            await viewer.see("figs")
            await viewer.press("/", *"pe", "enter")
            await viewer.lose_sight_of("figs")
        await viewer.press("/", "z")
        await viewer.see("Nothing matches pez")
        await viewer.click("Press esc")
        await viewer.see("/mnt/figs")


async def test_egress_mixes_the_sessions_and_a_key_acts_on_the_rows_own(stage):
    docs = stage.session("aaaaaa", egress(1, "old.test", "deny", at=1), label="docs", **ENDED)
    stage.session("bbbbbb", egress(1, "new.test", at=2), egress_end(1, 1500, 9), label="shop")
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        await viewer.see("shop allow new.test:443 1.5 kB")
        stage.log(docs, egress(2, "old.test", "deny", at=3))
        await viewer.see("docs DENY ×2 old.test:443")
        await viewer.press("3", "k")
        await viewer.see("docs → old.test:443 (the session has ended) A this project")


async def test_a_connection_that_failed_does_not_read_as_allowed(stage):
    stage.session(
        "aaaaaa",
        *(egress(1, "down.test"), egress_end(1, 0, 0, reason="connection refused")),
        *(egress(2, "api.test", via="broker"), egress_end(2, 9, 9, via="broker", status=529)),
        *(egress(3, "shaky.test"), egress_end(3, 9, 9)),
        *(egress(4, "shaky.test"), egress_end(4, 0, 0, reason="timed out")),
    )
    async with monitoring(stage.folders, size=(200, 40)) as viewer:
        await viewer.press("]")
        await viewer.see("failed down.test:443", "connection refused")
        await viewer.see("failed api.test:443", "answered 529")
        await viewer.see("allow ×2 shaky.test:443", "1 failed: timed out")
        await viewer.see("failed net down.test:443")
        assert "allow net down.test" not in viewer.text


def rule(verdict, text, **more):
    return RuleRecord(Verdict(verdict), text, **{"at_launch": False, **more})


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([rule("allow", "*.a.test")], True),
        ([rule("deny", "b.a.test"), rule("allow", "b.a.test:443")], True),
        ([rule("allow", "b.a.test"), rule("deny", "*.a.test")], False),
        ([rule("deny", "*.a.test", at_launch=True), rule("allow", "b.a.test")], False),
        ([rule("allow", "b.a.test:22")], False),
        ([rule("allow", "b.a.test", once=True)], False),
        ([rule("allow", "GET b.a.test/docs/*")], False),
    ],
)
def test_since_allowed_is_said_only_of_a_host_that_is_open_now(stage, rules, expected):
    record = stage.session("aaaaaa", rules=tuple(rules))
    assert has_user_allowed(record, HostTraffic("aaaaaa", "b.a.test", 443, "")) is expected


async def test_copy_takes_what_is_selected(stage):
    stage.session("aaaaaa", tool("Bash", detail="make test"), egress(1, "a.test"))
    async with monitoring(stage.folders) as viewer:
        for keys, copied in (("C", "aaaaaa"), ("3kC", "a.test:443"), ("2]kkC", "make test")):
            await viewer.press(*keys)
            assert viewer.app.clipboard == copied


async def test_an_ended_session_is_renamed_and_clearing_keeps_to_the_filter(stage):
    running, kept = stage.session("aaaaaa", topic="old"), stage.session("bbbbbb", **ENDED)
    stage.session("cccccc", topic="old", **ENDED)
    stage.session("dddddd", started=NOON + 1, **ENDED)
    async with monitoring(stage.folders, "dddddd") as viewer:
        await viewer.press("R", *"old-too", "enter")
        await viewer.see_row("old-too")
        await viewer.press("/", *"old", "enter", "D")
        await viewer.see("Remove 2 ended sessions?")
        await viewer.press("y")
        await viewer.see("1 of 2")
    assert {each.id for each in stage.store.list()} == {running.id, kept.id}


async def test_a_prompt_typed_all_at_once_is_whole_and_is_not_lost_if_it_cannot_be_sent(stage):
    stage.session("aaaaaa", command="claude", terminal=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("p")
        for key in (*"one", "ctrl+j", *"two", "enter"):
            viewer.app.post_message(Key(key, key if len(key) == 1 else None))
        await viewer.see("Could not send to aaaaaa")
        await viewer.see("│ one │")
        await viewer.see("│ two │")


async def test_keys_in_help_and_in_titles_take_a_click(stage):
    stage.session("aaaaaa", egress(1, "a.test"))
    async with monitoring(stage.folders, size=(120, 60)) as viewer:
        await viewer.click("3 Egress")
        await viewer.until(lambda: viewer.panes.current is viewer.panes.egress)
        await viewer.click("every session")
        await viewer.see("every session [shop]")
        await viewer.click("? help")
        await viewer.see("Stop the session")
        await viewer.click("Stop the session")
        await viewer.see("Stop aaaaaa?")
        await viewer.click("y yes")
        await viewer.see("Could not stop")


@pytest.mark.parametrize(
    ("answer", "colorfgbg", "expected"),
    [
        (b"\x1b]11;rgb:fdfd/f6f6/e3e3\x1b\\\x1b[?62c", "15;0", True),
        (b"\x1b]11;rgb:00/2B/36\a", "0;15", False),
        (b"\x1b[?62c", "0;default;15", True),
        (b"", "", False),
    ],
)
def test_the_terminals_answer_comes_before_its_variable(answer, colorfgbg, expected):
    assert says_light(answer, colorfgbg) is expected
