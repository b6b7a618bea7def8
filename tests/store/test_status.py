from dataclasses import replace
from pathlib import Path

from claude_box.cli.output.listing import table
from claude_box.folders import Folders
from claude_box.policy.usage import Usage
from claude_box.policy.verdict import HELD_SECONDS, Question
from claude_box.store import ledger
from claude_box.store.record import Activity, Record, State
from claude_box.store.status import in_order, notice, waiting_for

IDLE = Record("a", Path(), Path(), "shop", activity=Activity.IDLE, terminal=True)
HELD = replace(IDLE, questions=(Question(1, "cdn.test", 443, "", 1000 + HELD_SECONDS),))
ASKING = replace(IDLE, activity=Activity.WAITING, asks="Which\x1b database?")
ENDED = replace(IDLE, state=State.EXITED, exit_code=3)


def test_a_held_connection_differs_from_a_question():
    assert waiting_for(HELD, now=1094) == "held cdn.test:443, 94 s"
    assert waiting_for(ASKING) == "asks: Which\\x1b database?"
    assert waiting_for(IDLE) is None


def test_those_that_need_the_user_come_first_and_the_ended_last():
    records = [replace(each, started=n) for n, each in enumerate((HELD, IDLE, IDLE, ENDED))]
    assert [each.started for each in in_order(records)] == [0, 2, 1, 3]


def test_news_is_told_once():
    finished = replace(IDLE, turns=1)
    kinds = [notice(IDLE, each).kind for each in (HELD, ASKING, finished, ENDED)]
    assert kinds == ["needs-you", "needs-you", "turn-finished", "ended"]
    assert notice(HELD, replace(ASKING, questions=HELD.questions))
    again = replace(HELD, questions=(replace(HELD.questions[0], connection=2),))
    assert not any(notice(each, each) for each in (HELD, ASKING, finished, ENDED))
    assert not notice(HELD, again) and not notice(HELD, IDLE)


def test_ls_puts_the_title_on_its_own_line_only_in_a_narrow_terminal():
    records = [replace(ASKING, topic="Add retries", usage=Usage(1200)), replace(IDLE, label="店")]
    wide, narrow = table(records, 0, {}), table(records, 0, {}, width=80)
    assert wide[1].endswith("1.2k    Add retries  [asks: Which\\x1b database?]") and len(wide) == 3
    assert narrow[2].startswith("  Add retries") and len(narrow) == 4
    assert wide[2].index("idle") == wide[0].index("STATE") - 1


def test_a_session_that_passes_midnight_counts_on_both_days(monkeypatch):
    folders = Folders.of_user()
    one, other = ledger.Ledger(folders, "one"), ledger.Ledger(folders, "other")
    for day, entries in (("2026-01-30", [one]), ("2026-01-31", [one, one, other])):
        monkeypatch.setattr(ledger, "_today", lambda day=day: day)
        for each in entries:
            each.add(Usage(5, 1))
            each.save()
    (folders.state / "usage/2026-01-31/damaged.json").write_text("[")
    assert ledger.used_today(folders) == Usage(15, 3)
    assert ledger.used_by_day(folders) == {"2026-01-31": Usage(15, 3), "2026-01-30": Usage(5, 1)}
