"""`claude-box rules` and `claude-box revoke`. Each returns its exit status."""

import json

from claude_box import codec
from claude_box.cli.output.listing import aligned
from claude_box.control import client
from claude_box.folders import Folders
from claude_box.store.record import RuleRecord, State
from claude_box.store.sessions import Store
from claude_box.text import plain, say


def rules(session: str, as_json: bool) -> int:
    record = Store(Folders.of_user()).find(session)
    if as_json:
        print(json.dumps(codec.encode(record.rules), indent=2))
    elif record.rules:
        rows = [(each.verdict.value, plain(each.rule), _source(each)) for each in record.rules]
        print(*aligned([("VERDICT", "RULE", "FROM"), *rows]), sep="\n")
    if record.network is None:
        say(f"an earlier claude-box started {record.name}, and did not record its rules")
    elif not as_json:
        ended = "" if record.state is State.RUNNING else f"{record.name} has ended; "
        say(f"{ended}a host with no rule is {_UNLISTED.get(record.network, 'denied')}")
    return 0


def revoke(session: str, rule: str) -> int:
    record = Store(Folders.of_user()).find(session)
    warnings = client.revoke(record, rule)
    say(f"{record.name}: revoked {rule} for this session", *warnings)
    return 0


_UNLISTED = {"ask": "held for your answer", "unrestricted": "allowed, if it is public"}


def _source(rule: RuleRecord) -> str:
    given = "launch" if rule.at_launch else "you, for one connection" if rule.once else "you"
    return plain(f"{given}, {rule.origin}" if rule.origin else given)
