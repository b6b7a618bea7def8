"""`claude-box usage`: the tokens that all sessions have used, day by day."""

import json

from claude_box.cli.output.listing import aligned
from claude_box.folders import Folders
from claude_box.store.ledger import used_by_day
from claude_box.text import say

_HEADINGS = ("DAY", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "TOTAL")


def usage(as_json: bool) -> int:
    days = used_by_day(Folders.of_user())
    if as_json:
        print(json.dumps([{"day": day, **used._asdict()} for day, used in days.items()], indent=2))
    elif days:
        rows = ((day, *(f"{n:,}" for n in (*used, used.total))) for day, used in days.items())
        print(*aligned([_HEADINGS, *rows]), sep="\n")
    else:
        say("no tokens have been counted yet")
    return 0
