"""Writes what `carryover.py` allows into the host's git config, and reports on all the rest."""

import socket
from collections.abc import Iterator
from pathlib import Path

from claude_box.guards.notes import some
from claude_box.host.git.carryover import carried
from claude_box.host.git.configedit import ConfigEdit, Values, by_section, changed, values
from claude_box.host.git.configfile import update
from claude_box.text import plain, tilde

_BOOKKEEPING = ("lfs.repositoryformatversion", "filter.lfs.")
"""git-lfs sets these wherever it runs."""


def carry_over(host: Path, base: bytes, own: bytes, saved: list[ConfigEdit]) -> Iterator[str]:
    """Yields lines for the session's summary. `base` is what the box's config, `own`, began as.

    What it changes is added to `saved`.
    """
    before, after = values(base), values(own)
    changes = changed(before, after)
    taken: Values = {}
    if any(key.startswith(("remote.", "branch.")) for key in changes):
        try:
            old, taken = update(host, lambda now: carried(before, after, now, socket.gethostname()))
            saved += by_section(host, old, taken)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            yield plain(f"cannot save upstreams and remotes in {tilde(host)}: {reason}")
    if taken:
        yield plain(f"saved in {tilde(host)}: ") + some(_described(taken, after), most=10)
    left = (key for key in changes if key not in taken and not key.startswith(_BOOKKEEPING))
    if names := some(left, most=6):
        yield f"git settings that ended with the box: {names}"


def _described(taken: Values, config: Values) -> Iterator[str]:
    for section in dict.fromkeys(key.rpartition(".")[0] for key in taken):
        kind, _, name = section.partition(".")
        if kind == "remote":
            yield f"the remote {name} at {config[f'{section}.url'][0]}"
        elif remote := config.get(f"{section}.remote"):
            branch = config[f"{section}.merge"][0].removeprefix("refs/heads/")
            yield f"{name} tracks {remote[0]}/{branch}"
        else:
            yield f"{name} tracks nothing"
