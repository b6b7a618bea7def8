"""The list of sessions and the panes about the selected one, driven by keys and the mouse."""

import pytest

from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.store.record import Activity, MountRecord, State
from tests.support.monitor import NOON, egress, monitoring, tool

ENDED = {"state": State.EXITED, "exit_code": 0}


async def test_state_and_taint_follow_the_record(stage):
    record = stage.session("aaaaaa", label="shop", activity=Activity.WORKING)
    async with monitoring(stage.folders) as viewer:
        await viewer.see_row("shop", "working")
        record = stage.update(record, activity=Activity.WAITING)
        await viewer.see_row("shop", "needs you")
        await viewer.see("! 1 needs you")
        taint = (Taint(Label.UNTRUSTED, "WebFetch"), Taint(Label.SECRET, "/workspace/db/.env"))
        stage.update(record, activity=Activity.IDLE, taint=taint)
        await viewer.see_row("shop", "idle", "secret")
        await viewer.see("secret from /workspace/db/.env")
        await viewer.see("untrusted from WebFetch")
        stage.lose(record)
        await viewer.see_row("shop", "lost")


async def test_selection_stays_with_its_session_when_the_list_changes(stage):
    stage.session("aaaaaa", egress(1, "mine.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.see_row("aaaaaa")
        stage.session("bbbbbb", egress(1, "other.test"), started=NOON + 1)
        await viewer.see("bbbbbb")
        await viewer.see_row("aaaaaa")
        await viewer.see("other.test")
        await viewer.press("e")
        await viewer.lose_sight_of("other.test")
        await viewer.press("k")
        await viewer.see("other.test")
        assert "mine.test" not in viewer.text


async def test_remove_asks_first_and_acts_on_the_session_that_it_names(stage):
    old = stage.session("aaaaaa", label="audit", **ENDED)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("d")
        await viewer.see("Remove audit?")
        await viewer.press("enter")
        await viewer.lose_sight_of("Remove audit?")
        assert old.folder.exists()
        await viewer.press("d")
        new = stage.session("bbbbbb", started=NOON + 1, **ENDED)
        await viewer.until(lambda: len(viewer.panes.sessions.table.rows) == 2)
        await viewer.press("y")
        await viewer.see_row("bbbbbb")
        assert (old.folder.exists(), new.folder.exists()) == (False, True)


async def test_only_keys_that_apply_are_offered(stage):
    stage.session("aaaaaa", terminal=True, started=NOON + 1)
    stage.session("bbbbbb", **ENDED)
    async with monitoring(stage.folders) as viewer:
        await viewer.see("enter attach n new s stop c changes / filter")
        await viewer.press("d", "j")
        await viewer.see("n new d remove c changes / filter")
        assert "attach" not in viewer.lines[-1]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:40],
        lambda text: text.replace('"questions": []', '"questions": [{"connection": 1, "host": 5}]'),
        lambda text: text.replace('"denied": 0', '"denied": Infinity'),
    ],
    ids=["torn", "question", "number"],
)
async def test_corrupt_record_is_listed_and_can_be_removed(stage, spoil):
    stage.session("aaaaaa", **ENDED)
    broken = stage.session("bbbbbb", egress(1, "a.test"), **ENDED)
    file = broken.folder / "session.json"
    file.write_text(spoiled := spoil(file.read_text()))
    async with monitoring(stage.folders, "bbbbbb") as viewer:
        await viewer.see_row("bbbbbb", "corrupt")
        await viewer.see("a.test")
        assert file.read_text() == spoiled
        await viewer.press("]", "]", "]")
        await viewer.press("d", "y")
        await viewer.see_row("aaaaaa", "exit 0")
        assert not broken.folder.exists()


async def test_unreachable_session_gets_a_message(stage):
    stage.session("aaaaaa")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("s", "y")
        await viewer.see("Could not stop aaaaaa")


async def test_new_alert_is_announced_and_kept(stage):
    record = stage.session("aaaaaa", label="shop")
    async with monitoring(stage.folders) as viewer:
        assert not viewer.toasts
        stage.log(record, Event(Kind.ALERT, path="/workspace/id", reason="a new private key"))
        stage.update(record, alerts=1)
        await viewer.until(lambda: any("shop raised an alert" in each for each in viewer.toasts))
        await viewer.see("1 alert: a new private key")
        await viewer.press("]")
        await viewer.see("ALERT a new private key")


async def test_the_access_tab_wraps_an_alert_to_its_width(stage):
    reason = "/workspace/id is a secret-shaped file that appeared after launch, and is not hidden"
    stage.session("aaaaaa", Event(Kind.ALERT, reason=reason))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("2", "[")
        await viewer.see("and is not hidden")
        await viewer.press("+")
        await viewer.see(reason)


async def test_the_timeline_folds_model_requests_away(stage):
    stage.session("aaaaaa", egress(1, "api.test", via="broker"), egress(2, "api.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("]")
        await viewer.see("allow net api.test")
        assert "allow model" not in viewer.text
        await viewer.press("m")
        await viewer.see("allow model api.test")


async def test_what_a_box_chooses_stays_text(stage):
    odd = "[b]\x1b[2J\n[@click=app.quit]"
    shown = r"[b]\x1b[2J\n[@click=app.quit]"
    record = stage.session(
        "aaaaaa",
        egress(1, odd, "deny"),
        tool(odd, "/workspace/app/[id]"),
        label=odd,
        mounts=(MountRecord("/srv", odd, True),),
        taint=(Taint(Label.SECRET, odd),),
    )
    record.output.write_text("[b]bold?[/b] \x1b]8;;http://a.test\x1b\\link \x9b2J\n")
    async with monitoring(stage.folders, size=(240, 40)) as viewer:
        await viewer.see("[b]bold?[/b] link")
        await viewer.see("DENY", shown)
        await viewer.see("secret from", shown)
        await viewer.press("]")
        await viewer.see("allow", shown, "/workspace/app/[id]")
        await viewer.press("]", "]")
        await viewer.see("rw", shown)
        await viewer.press("s")
        await viewer.see(f"Stop {shown}?")
        assert not {"\x1b", "\x9b"} & set(viewer.text)


async def test_preview_shows_the_end_of_growing_output(stage):
    record = stage.session("aaaaaa")
    async with monitoring(stage.folders) as viewer:
        await viewer.see("No output yet")
        record.output.write_text("".join(f"line {n}.\n" for n in range(100)))
        await viewer.see("line 99.")
        await viewer.press("2", "g")
        await viewer.see("line 0.")


async def test_narrow_screen_makes_tabs_of_the_upper_panes(stage):
    stage.session("aaaaaa", tool("Bash"), egress(1, "a.test"))
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        await viewer.see_row("aaaaaa")
        await viewer.click("Activity")
        await viewer.see("allow Bash")
        assert "started" not in viewer.text
        await viewer.pilot.resize_terminal(120, 36)
        await viewer.see_row("aaaaaa")
        assert "allow Bash" in viewer.text


async def test_zoom_gives_one_pane_the_screen(stage):
    stage.session("aaaaaa", egress(1, "a.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("3", "+")
        await viewer.lose_sight_of("Sessions")
        await viewer.press("tab")
        await viewer.lose_sight_of("Egress")
        await viewer.press("escape")
        await viewer.see("a.test")


async def test_click_selects_a_session(stage):
    stage.session("aaaaaa", started=NOON + 1)
    stage.session("bbbbbb", egress(1, "b.test"))
    async with monitoring(stage.folders) as viewer:
        await viewer.click("bbbbbb")
        await viewer.see_row("bbbbbb")


async def test_every_key_is_harmless_with_no_sessions(stage):
    async with monitoring(stage.folders, size=(80, 24)) as viewer:
        for pane in "123":
            await viewer.press(pane, *"jkgGsdyaAxpoRCDem!f/][++", "enter", "pagedown", "escape")
        await viewer.see("No sessions yet")
