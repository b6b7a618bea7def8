"""The Changes tab shows what a session changed, and follows it."""

import threading

from claude_box.session.changes import reviews
from claude_box.store.record import Activity, State
from claude_box.ui.monitor.changes import diff, overview
from tests.support.monitor import monitoring


def counting(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


async def test_files_are_listed_and_the_diff_follows_the_selection(stage, recorded):
    recorded.start()
    recorded.work(
        "sed -i s/^7$/seven/ src/pay.py; rm notes.md; echo 'all:' > Makefile; git branch side;"
        "printf '\\0' > logo.png; mkdir node_modules; touch package.json node_modules/x",
        last=True,
    )
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("The session changed 5 files (+2 −2)")
        await viewer.see("> A! Makefile runs outside the box +1")
        await viewer.see("A logo.png binary")
        await viewer.see("D notes.md −1")
        await viewer.see("+all:")
        await viewer.press(*"jjjj")
        await viewer.see("+seven")
        await viewer.see("-7")
        assert "+all:" not in viewer.text
        await viewer.press("j")
        await viewer.see("git's own state, added: .git/refs/heads/side")
        await viewer.press("j")
        await viewer.see("node_modules not recorded")
        await viewer.see("dependencies or build output")


async def test_turns_are_shown_one_at_a_time(stage, recorded):
    recorded.start()
    recorded.work("echo 1 > first")
    recorded.work("true")
    recorded.work("echo 3 > third", last=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("All 3 turns changed 2 files")
        await viewer.press("t")
        await viewer.see("Turn 3 of 3 changed 1 file")
        assert "first" not in viewer.text
        await viewer.press("t")
        await viewer.see("Turn 2 of 3 changed no file. Press t")
        await viewer.press("t")
        await viewer.see("> A first")
        await viewer.press("T", "T", "T")
        await viewer.see("All 3 turns")


async def test_unrecorded_unread_unchanged_and_unreadable_differ(stage, recorded, monkeypatch):
    stage.session("plain1", state=State.EXITED, exit_code=0)
    recorded.start(activity=Activity.IDLE)
    go_on, read = threading.Event(), overview.read
    monkeypatch.setattr(overview, "read", lambda *a: go_on.wait(60) and read(*a))
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("Reading the changes…")
        go_on.set()
        await viewer.see("No changes yet.")
        await viewer.press("1", "j")
        await viewer.see("Not recorded, so nothing can be shown or undone.")
        [timeline] = recorded.store.folder.glob("timelines/*.json")
        whole = timeline.read_text()
        timeline.write_text("{")
        await viewer.press("k", "c")
        await viewer.see("Press R to try again.")
        timeline.write_text(whole)
        await viewer.press("R")
        await viewer.see("No changes yet.")


async def test_a_working_agent_is_followed_and_the_cursor_keeps_its_file(stage, recorded):
    recorded.start(activity=Activity.WORKING)
    recorded.shell("echo one > m.txt")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("+one")
        recorded.shell("echo first > a.txt; echo two >> m.txt")
        await viewer.see("> A m.txt +2")
        await viewer.see("+two")


async def test_nothing_is_read_out_of_view_or_while_the_agent_waits(stage, recorded, monkeypatch):
    recorded.start(activity=Activity.IDLE)
    opened = counting(monkeypatch, reviews, "open_review")
    async with monitoring(stage.folders) as viewer:
        tab = viewer.panes.detail.changes
        tab.tick()
        await viewer.pilot.pause()
        assert not opened
        await viewer.press("c")
        await viewer.see("No changes yet.")
        await viewer.pilot.pause(2.2)
        assert len(opened) == 1
        recorded.work("echo new > next.txt")
        await viewer.see("A next.txt")


async def test_only_the_lines_in_view_of_a_huge_change_are_drawn(stage, recorded, monkeypatch):
    recorded.start()
    recorded.work(
        "seq 100000 > a.txt; head -c 3000000 /dev/zero | tr '\\0' x > b.js;"
        "mkdir many; cd many; seq -w 2000 | xargs touch",
        last=True,
    )
    coloured = counting(monkeypatch, diff._Lines, "__getitem__")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("changed 2,002 files (+100,001 −0)")
        await viewer.see("@@ -0,0 +1,100000 @@")
        await viewer.press("enter", "G")
        await viewer.see("+100000")
        await viewer.press("escape", "j")
        await viewer.see("+xxxx")
        assert viewer.panes.detail.changes.diff.virtual_size.width < 3 * diff.LONGEST_LINE
        await viewer.press("G")
        await viewer.see("> A many/2000")
    assert len(coloured) < 2000


async def test_names_and_content_are_never_markup_or_escape_sequences(stage, recorded):
    recorded.start()
    recorded.work(
        r"printf '[red]x[/]\033]0;t\007\r\n-- kept\n' > $'[b]\033[2J\n\xff.txt'", last=True
    )
    name = r"[b]\x1b[2J\n\udcff.txt"
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see(f"> A {name}")
        await viewer.see(r"+[red]x[/]\x1b]0;t\x07\r")
        await viewer.press("u")
        await viewer.see(f"Undo shop in {name}?")
        await viewer.see(f"D {name}")
        await viewer.press("y")
        await viewer.see(name, "undone")
    assert not list(recorded.source.glob("*.txt"))
