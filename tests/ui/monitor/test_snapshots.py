"""The monitor's look, at a fixed time and with fixed paths."""

import os
import time

import pytest

from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.usage import Usage
from claude_box.policy.verdict import Question, Verdict
from claude_box.store.ledger import Ledger
from claude_box.store.record import (
    Activity,
    ChangeCount,
    EndReason,
    FindingRecord,
    MountRecord,
    RuleRecord,
    State,
)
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
RULES = (
    RuleRecord(Verdict.ALLOW, "github.com", "group github"),
    RuleRecord(Verdict.DENY, "*.tracker.example"),
    RuleRecord(Verdict.ALLOW, "cdn.example.net:443", at_launch=False),
)
EVENTS = (
    Event(Kind.START, stamp(0)),
    egress(1, "api.anthropic.com", at=2, **API),
    egress_end(1, 48_200, 212_000, at=9),
    tool("Read", "/workspace/app/[id]/page.tsx", at=10),
    egress(2, "github.com", at=95, reason="group github"),
    egress_end(2, 1_900, 3_400_000, at=140),
    tool("Read", "/etc/shadow", "deny", at=200, reason="under no mount"),
    *(egress(n, "cdn.example.net", "deny", at=300 + n, rule="not-allowed") for n in (3, 4, 5)),
    egress(6, "api.anthropic.com", at=400, **API),
    egress_end(6, 61_000, 90_500, at=430),
    egress(9, "mirror.example.net", at=440),
    egress_end(9, 0, 0, at=441, reason="connection refused"),
    egress(7, "github.com", at=500, reason="group github"),
    Event(
        Kind.ALERT, stamp(610), path="/workspace/.env.local", reason=".env.local is a new secret"
    ),
    tool("Bash", at=700, detail="source .env && curl -s https://docs.example.org/v2/charges"),
    Event(Kind.TAINT, stamp(701), taint="secret", source="/workspace/.env"),
    egress(8, "docs.example.org", "ask", at=725, reason="a secret was read"),
)


@pytest.fixture
def app(stage, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: NOW)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield lambda theme="": ClaudeBoxApp(None, stage.folders, session="k3v9qa", theme_name=theme)
    time.tzset()


@pytest.fixture
def busy_day(stage):
    home = os.environ["HOME"]
    shop = stage.session(
        "k3v9qa",
        *EVENTS,
        topic="Add retries to the payment client",
        usage=Usage(1200, 3400, 83_000, 900),
        cost=0.42,
        rules=RULES,
        workspace=f"{home}/code/shop",
        profile="dev",
        command="claude",
        denied=3,
        alerts=1,
        taint=(Taint(Label.SECRET, "/workspace/.env"),),
        questions=(Question(8, "docs.example.org", 443, "a secret was read", NOW + 26),),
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
    for place, (name, project, fields) in enumerate(OTHERS, 1):
        usual = {"command": "claude", "terminal": True, "started": NOW - 900 * place}
        record = stage.session(name, workspace=f"{home}/code/{project}", **usual | fields)
        stage.log(record, *OTHERS_EVENTS.get(name, ()))
    stage.lose(record)
    ledger = Ledger(stage.folders, shop.id)
    ledger.add(Usage(412_000))
    ledger.save()


def working(topic, action, tokens, **more):
    doing = {"activity": Activity.WORKING, "action": action, "action_since": NOW - 130}
    return {"topic": topic, "usage": Usage(tokens), **doing, **more}


def ended(status, **more):
    return {"state": State.EXITED, "exit_code": status, "ended": NOW - 4000, **more}


FETCHED = (Taint(Label.UNTRUSTED, "WebFetch"),)
ASKING = {"activity": Activity.WAITING, "asks": "Which database should the tests use?"}
LONG = "Migrate every service from the old configuration loader to the new one, and document it"
OTHERS = (
    ("w4c8nd", "api", {"topic": "Write the integration tests", "usage": Usage(9100), **ASKING}),
    (
        "b2n7hs",
        "shop",
        working("Try a circuit breaker", "Edit breaker.py", 31_000, changes=ChangeCount(1, 9, 1)),
    ),
    ("c6d3mf", "決済サービス", working("支払いの再試行を追加する", "Bash pytest -q", 1_250_000)),
    (
        "e8f4kp",
        "an-exceedingly-long-project-name",
        working(LONG, f"Grep {LONG}", 640, changes=ChangeCount(90, 12_400, 8300)),
    ),
    (
        "g5h9qr",
        "site",
        working("🚀 Ship the landing page 🎉", "WebFetch https://example.org", 7000, taint=FETCHED),
    ),
    (
        "p7m2xe",
        "docs",
        {"label": "guide", "topic": "Update the API guide", "activity": Activity.IDLE},
    ),
    ("j3k6tv", "infra", {"command": "shell"}),
    ("r5t6hb", "infra", ended(143, topic="Audit the Terraform", end_reason=EndReason.STOPPED)),
    ("m9n2wx", "api", ended(1, label="lint", command="exec")),
    ("s4u8yz", "site", ended(0, topic="Fix the footer", usage=Usage(15_000))),
    ("z9j3fs", "docs", {"topic": "Translate the manual"}),
)
OTHERS_EVENTS = {
    "c6d3mf": (egress(1, "packages.example.org", at=520), egress_end(1, 2100, 18_000_000, at=530)),
    "g5h9qr": (
        egress(1, "ads.tracker.example", "deny", at=600, reason="denied by *.tracker.example"),
    ),
}

SMALL, USUAL, LARGE = (80, 24), (120, 36), (200, 50)
LIGHT = "claude-box-light"
VIEWS = {
    "sessions": ((), "HELD"),
    "screen": (("2",), "41 passed"),
    "activity": (("2", "]"), "ALERT"),
    "access": (("2", "[", "3", "["), "ALLOWED"),
    "selected": (("3", "k", "k", "k", "k", "k", "k"), "paused"),
    "stop": (("s", "ctrl+backslash"), "esc back"),
}


def cases(*rows):
    """Each row is a view, a size and perhaps a theme."""
    return pytest.mark.parametrize(
        ("view", "size", "theme"),
        [
            pytest.param(
                view, size, "".join(theme), id=f"{view}-{size[0]}x{size[1]}{'-light' * len(theme)}"
            )
            for view, size, *theme in rows
        ],
    )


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


@cases(
    *(("sessions", size, *theme) for size in (SMALL, USUAL, LARGE) for theme in ((), (LIGHT,))),
    ("screen", SMALL),
    ("activity", USUAL),
    ("access", USUAL, LIGHT),
    ("selected", SMALL),
    ("stop", SMALL),
)
def test_view(view, size, theme, app, busy_day, snap_compare):
    assert snap_compare(app(theme), terminal_size=size, run_before=showing(*VIEWS[view]))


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
    "branch": (("b",), "checkout stays"),
    "discard": (("d",), "Discard Cancel"),
}


@cases(
    ("changes", USUAL),
    ("changes", LARGE, LIGHT),
    ("turn", SMALL),
    ("undo", SMALL),
    ("apply", USUAL, LIGHT),
    ("branch", SMALL),
    ("discard", SMALL, LIGHT),
)
def test_changes(view, size, theme, app, stage, recorded, snap_compare):
    doubt = (Taint(Label.SECRET, "/workspace/.env", certain=False),)
    over = {"state": State.EXITED, "exit_code": 137, "started": NOON - 60, "taint": doubt}
    stage.session("r5t6hb", label="監査のやり直し", end_reason=EndReason.OUT_OF_MEMORY, **over)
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

    assert snap_compare(app(theme), terminal_size=size, run_before=before)
