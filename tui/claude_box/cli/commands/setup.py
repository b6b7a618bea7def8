"""`claude-box setup`: choose what boxes get of the user's own set-up."""

import os
import sys
from itertools import groupby

from claude_box.cli.output.proposals import can_ask
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.launch.setup import Offer, offers, problems, save
from claude_box.text import plain, say, tilde

_ANSWERS = {b"y": True, b"yes": True, b"n": False, b"no": False}


def setup(yes: bool) -> int:
    folders = Folders.of_user()
    asks = not yes and can_ask()
    answers = []
    for problem in problems(os.environ):
        say(problem)
    for group, members in groupby(offers(folders, os.environ), lambda offer: offer.choice.group):
        print(plain(group))
        for offer in members:
            mark = "" if asks else "yes  " if offer.suggested else "no   "
            print(f"  {mark}{plain(offer.choice.title)}")
            for line in offer.choice.needs:
                print(f"    {' ' * len(mark)}{plain(line)}")
            answers.append((offer, _ask(offer) if asks else offer.suggested))
    sys.stdout.flush()
    if not (yes or asks):
        raise UsageError(
            "nothing was saved, since there is no terminal to ask on",
            "Add --yes to save the answers above.",
        )
    say(f"saved to {tilde(save(folders, answers))}", "To change an answer, run claude-box setup.")
    return 0


def _ask(offer: Offer) -> bool:
    sys.stdout.flush()
    while True:
        keys = "Y/n" if offer.suggested else "y/N"
        print(f"    Use it in boxes? [{keys}] ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.buffer.readline()):
            raise ClaudeBoxError("nothing was saved")
        if not line.strip():
            return offer.suggested
        if (answer := _ANSWERS.get(line.strip().lower())) is not None:
            return answer
