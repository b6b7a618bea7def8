"""`ls` and `logs` on records and logs that the test writes."""

import json
import re
import time
from dataclasses import replace

import pytest

from claude_box.cli.commands.logs import print_events
from claude_box.cli.main import main
from claude_box.control import client
from claude_box.folders import Folders, private_folder
from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import to_json
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store
from claude_box.store.sums import Sums, named

ALLOW, ASK, DENY = Verdict.ALLOW, Verdict.ASK, Verdict.DENY
GITHUB = {"connection": 1, "host": "github.com", "port": 443, "via": "connect"}
CDN = {"connection": 2, "host": "cdn.test", "port": 80, "via": "http", "method": "GET"}
EVENTS = [
    replace(event, time="2026-01-31T14:02:11.204Z")
    for event in (
        Event(Kind.START, session="k3v9qa", version=1),
        Event(Kind.EGRESS, verdict=ALLOW, reason="group github", **GITHUB),
        Event(Kind.EGRESS, verdict=ASK, **CDN),
        Event(Kind.EGRESS, verdict=DENY, reason="not on the allowlist", count=3, **CDN),
        Event(
            Kind.EGRESS_END, connection=1, sent=10, received=2000, duration=1.5, address="192.0.2.1"
        ),
        Event(Kind.EGRESS, verdict=ALLOW, connection=3, host="2001:db8::1", port=22),
        Event(Kind.TOOL, verdict=DENY, tool="Read", path="/a\x1b[2J\nb", rule="outside-roots"),
        Event(Kind.TAINT, taint="secret", source="/workspace/.env"),
        Event(Kind.ALERT, rule="new-secret", reason="a key appeared"),
        Event(Kind.EXIT, exit_code=3),
    )
]


@pytest.fixture
def record():
    folders = Folders.of_user()
    record = Record(
        "k3v9qa",
        private_folder(folders.sessions / "k3v9qa"),
        folders.runtime / "k3v9qa",
        label="shop",
        state=State.EXITED,
        exit_code=3,
        workspace="/srv/sh\x1bop",
        started=time.time() - 7300,
        denied=3,
        taint=(Taint(Label.SECRET, "/workspace/.env"),),
    )
    Store(folders).save(record)
    record.log.write_text("".join(to_json(event) + "\n" for event in EVENTS))
    return record


def lines(capfd, *arguments):
    assert main(arguments) == 0
    return capfd.readouterr().out.splitlines()


def test_text_shows_every_kind_of_event_and_nothing_that_a_terminal_obeys(record, capfd):
    assert {event.kind for event in EVENTS} == set(Kind)
    assert [line[21:] for line in lines(capfd, "logs", "shop")] == [
        "start  session k3v9qa",
        "allow  github.com:443  group github",
        "ASK    cdn.test:80",
        "DENY   cdn.test:80  not on the allowlist  (3 times)",
        "close  github.com:443  sent 10 B, received 2,000 B in 1.5 s",
        "allow  [2001:db8::1]:22",
        r"DENY   Read  /a\x1b[2J\nb  outside-roots",
        "TAINT  secret  /workspace/.env",
        "ALERT  a key appeared",
        "exit   status 3",
    ]


def test_json_is_the_log_itself(record, capfd):
    assert lines(capfd, "logs", "k3v9qa", "--json") == record.log.read_text().splitlines()


def test_squid_has_one_line_for_each_connection_even_one_that_never_ended(record, capfd):
    assert lines(capfd, "logs", "shop", "--format", "squid") == [
        "1769868131.204      0 127.0.0.1 TCP_DENIED/403 0 GET http://cdn.test:80/ - HIER_NONE/- -",
        "1769868131.204   1500 127.0.0.1 TCP_TUNNEL/200 2000 CONNECT github.com:443"
        " - HIER_DIRECT/192.0.2.1 -",
        "1769868131.204      0 127.0.0.1 TCP_TUNNEL/000 0 CONNECT [2001:db8::1]:22 - HIER_NONE/- -",
    ]


def test_a_torn_line_is_reported_and_the_rest_is_shown(record, capfd):
    record.log.write_text(record.log.read_text() + '{"time": "2026-')
    assert main(["logs", "shop", "--json", "-f"]) == 0
    out, err = capfd.readouterr()
    assert len(out.splitlines()) == len(EVENTS)
    assert "1 damaged line" in err


def test_a_follower_gets_the_sums_of_a_session_that_is_killed_meanwhile(record, capfd):
    Store(Folders.of_user()).save(running := replace(record, state=State.RUNNING))
    sums, denial = Sums(record.log), Event(Kind.EGRESS, verdict=DENY, host="last.test")
    for _ in range(2):
        sums.add(named(denial), denial)
    sums.close()
    print_events(running, follow=True, format="json")
    last = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert (last.get("host"), last.get("count")) == ("last.test", 2)


def test_ls_shows_a_session_in_words_and_as_json(record, capfd):
    assert re.split(r"  +", lines(capfd, "ls")[1]) == [
        *("k3v9qa", "shop", "exit 3", "2h", "0", "3", "secret", r"/srv/sh\x1bop")
    ]
    (listed,) = json.loads("".join(lines(capfd, "ls", "--json")))
    promised = {
        "id": "k3v9qa",
        "label": "shop",
        "state": "exited",
        "activity": None,
        "exit_code": 3,
        "workspace": record.workspace,
        "taint": [{"kind": "secret", "source": "/workspace/.env"}],
    }
    assert {key: listed[key] for key in promised} == promised


def test_a_corrupt_record_is_listed_and_can_be_removed(record, capfd):
    (private_folder(record.folder.with_name("broken")) / "session.json").write_text("{")
    assert main(["ls"]) == 0
    out, err = capfd.readouterr()
    assert "corrupt" in out and "shop" in out and "claude-box rm broken" in err
    assert main(["rm", "broken"]) == 0
    assert len(lines(capfd, "ls")) == 2


def test_a_preview_is_the_end_of_the_output_with_styles_only(record):
    record.output.write_text("early\n" * 9000 + "\x1b[2J\x1b]0;t\a\x1b[31mred\x1b[m\n10%\r99%\b\n")
    assert client.screen(record)[-3:] == ["early", "\x1b[31mred\x1b[m", "99%"]


def test_no_sessions_is_an_empty_list(capfd):
    assert lines(capfd, "ls", "--json") == ["[]"]
    assert lines(capfd, "ls") == []


@pytest.mark.parametrize("command", [["allow", "shop", "a.test"], ["exec", "shop", "true"]])
def test_a_session_that_has_ended_takes_no_orders(record, capfd, command):
    assert main(command) != 0
    assert "session shop is not running" in capfd.readouterr().err
