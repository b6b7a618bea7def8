"""The monitor's look, at a fixed time and with fixed paths."""

import os
import time

import pytest

from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Question
from claude_box.store.record import Activity, EndReason, FindingRecord, MountRecord, State
from claude_box.ui.app import ClaudeBoxApp
from tests.support.monitor import NOON, Viewer, egress, egress_end, stamp, tool

NOW = NOON + 740
API = {"via": "broker", "reason": "model API"}
OUTPUT = """\
$ pytest -q
\x1b[32m.........................................\x1b[0m
\x1b[1;32m41 passed\x1b[0m in 2.31s
$ git push
\x1b[31mfatal:\x1b[0m unable to access 'https://github.com/acme/shop/': 403
"""
EVENTS = (
    Event(Kind.START, stamp(0)),
    egress(1, "api.anthropic.com", at=2, **API),
    egress_end(1, 48_200, 212_000, at=9),
    tool("Read", "/workspace/app/[id]/page.tsx", at=10),
    egress(2, "github.com", at=95, reason="group github"),
    egress_end(2, 1_900, 3_400_000, at=140),
    tool("Read", "/etc/shadow", "deny", at=200, reason="under no mount"),
    *(egress(n, "cdn.example.net", "deny", at=300 + n) for n in (3, 4, 5)),
    egress(6, "api.anthropic.com", at=400, **API),
    egress_end(6, 61_000, 90_500, at=430),
    egress(7, "github.com", at=500, reason="group github"),
    Event(
        Kind.ALERT, stamp(610), path="/workspace/.env.local", reason=".env.local is a new secret"
    ),
    tool("Bash", at=700),
    Event(Kind.TAINT, stamp(701), taint="secret", source="/workspace/.env"),
    egress(8, "docs.example.org", "ask", at=725, reason="a secret was read"),
)


@pytest.fixture
def app(stage, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: NOW)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield lambda: ClaudeBoxApp(None, stage.folders, session="k3v9qa")
    time.tzset()


@pytest.fixture
def busy_day(stage):
    home = os.environ["HOME"]
    shop = stage.session(
        "k3v9qa",
        *EVENTS,
        label="shop",
        workspace=f"{home}/code/shop",
        profile="dev",
        command="claude",
        denied=3,
        alerts=1,
        taint=(Taint(Label.SECRET, "/workspace/.env"),),
        questions=(Question(8, "docs.example.org", 443, "a secret was read", NOW + 45),),
        mounts=(
            MountRecord(f"{home}/code/shop", "/workspace", True),
            MountRecord(f"{home}/reference", "/mnt/reference", False),
        ),
        findings=(
            FindingRecord("/workspace/.env", "dotenv", "watched"),
            FindingRecord("/mnt/reference/.npmrc", "token", "hidden"),
        ),
        grants=("your git name and email",),
    )
    shop.output.write_text(OUTPUT)
    fetched = (Taint(Label.UNTRUSTED, "WebFetch"),)
    stage.session("p7m2xe", label="docs", started=NOW - 7300, activity=Activity.IDLE, taint=fetched)
    stage.session("w4c8nd", workspace="/srv/api", started=NOW - 9000, activity=Activity.WORKING)
    stage.session("r5t6hb", label="audit", started=NOW - 90_000, state=State.EXITED, exit_code=1)
    stage.lose(stage.session("z9j3fs", started=NOW - 400_000))


VIEWS = {
    "sessions": ((), "HELD"),
    "screen": (("2",), "41 passed"),
    "activity": (("2", "]"), "ALERT"),
    "mounts": (("2", "[", "3", "["), "TRAFFIC"),
    "selected": (("3", "k", "k", "k", "k"), "paused"),
    "stop": (("s",), "Stop shop?"),
}


def showing(keys, text):
    async def before(pilot):
        await pilot.pause()
        viewer = Viewer(pilot)
        if not viewer.panes.is_narrow:
            await viewer.until(
                lambda: viewer.panes.detail.preview.lines or not viewer.monitor.record
            )
        await viewer.press(*keys)
        await viewer.see(text)

    return before


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
@pytest.mark.parametrize("view", VIEWS)
def test_view(view, size, app, busy_day, snap_compare):
    assert snap_compare(app(), terminal_size=size, run_before=showing(*VIEWS[view]))


def test_no_sessions(app, snap_compare):
    assert snap_compare(app(), terminal_size=(80, 24), run_before=showing((), "No sessions"))


def test_no_color(app, busy_day, snap_compare, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert snap_compare(app(), terminal_size=(80, 24), run_before=showing(*VIEWS["selected"]))


FIRST_TURN = """
sed -i 's/^7$/RETRIES = 3/; s/^9$/\tlog("支払いを再試行します")/' src/pay.py; rm notes.md
mkdir -p .github/workflows 文書 vendor/an/exceedingly/long/path/that/goes/on/and/on/for/ever
echo 'on: push' > .github/workflows/ci.yml; echo 説明 > 文書/支払いの再試行についての長い説明書.md
printf '\\0' > vendor/an/exceedingly/long/path/that/goes/on/and/on/for/ever/logo.png
"""
CHANGES = {
    "changes": (("j", "j"), "+RETRIES = 3"),
    "turn": (("t", "G"), "git's own state, added"),
    "undo": (("U",), "Undo Cancel"),
    "apply": (("a",), "Apply Cancel"),
}


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
@pytest.mark.parametrize("view", CHANGES)
def test_changes(view, size, app, stage, recorded, snap_compare):
    doubt = (Taint(Label.SECRET, "/workspace/.env", certain=False),)
    ended = {"state": State.EXITED, "exit_code": 137, "started": NOON - 60, "taint": doubt}
    stage.session("r5t6hb", label="監査のやり直し", end_reason=EndReason.OUT_OF_MEMORY, **ended)
    recorded.start(copy=view != "undo")
    recorded.work(FIRST_TURN)
    recorded.work("git branch side; mkdir 表; cd 表; for n in {10..49}; do seq $n > $n; done", True)
    recorded.shell("echo mine > src/pay.py" if view == "undo" else "true")

    async def before(pilot):
        await showing(("c",), "+on: push")(pilot)
        viewer, (keys, text) = Viewer(pilot), CHANGES[view]
        await viewer.until(lambda: viewer.panes.sessions.table.copies or view == "undo")
        for key in keys:
            await viewer.press(key)
            await viewer.see("Turn 2" if key == "t" else "")
        await viewer.see(text)

    assert snap_compare(app(), terminal_size=size, run_before=before)
