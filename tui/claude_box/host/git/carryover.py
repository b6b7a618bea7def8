"""Decides which of a box's changes to a git config reach the host's.

    Change                        Reaches the host if
    a new remote                  its URL is plain, and it fetches into its own refs/remotes
    a branch's upstream           it is a branch of a remote that the host's config then has
    an upstream that was unset    always
    anything else                 never

Where the host has changed the same remote or upstream meanwhile, the host's stands. A remote that
the host has is never changed: that would redirect the user's next push.

A path is no plain URL, since a push to it runs that repository's hooks. For the same reason an
upstream must name a known remote: git takes any other name for a path.
"""

import re
from collections.abc import Iterator

from claude_box.host.git.configedit import Values, changed

MOST_CHANGES = 200

_REMOTE = r"[A-Za-z0-9][\w.-]{0,99}"
_BRANCH = r"[^\x00-\x20\x7f~^:?*\[\\\"-][^\x00-\x20\x7f~^:?*\[\\\"]{0,249}"
_HOST = r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]{0,252})"
_PATH = r"[\w~/][\w.~/+%@-]{0,999}"
_USER = r"(?:\w[\w.-]{0,63}@)?"
_WEB_URL = rf"(?:https?|git)://{_HOST}(?::\d{{1,5}})?/{_PATH}"
_SSH_URLS = (rf"ssh://{_USER}{_HOST}(?::\d{{1,5}})?/{_PATH}", rf"{_USER}{_HOST}:(?!//){_PATH}")
_LOOPBACK = r"(.*\.)?localhost(\.localdomain)?|ip6-\w+|(127|0\w*)(\.\w+)*|\d+"


def carried(base: Values, box: Values, host: Values, hostname: str) -> Values:
    """Return the changes to make on the host. `base` is what the box last got from there."""
    changes = changed(base, box)
    taken: Values = {}
    for name in _subsections(changes, "remote"):
        keys = url, fetch = f"remote.{name}.url", f"remote.{name}.fetch"
        is_new = not any(key.startswith(f"remote.{name}.") for key in (*base, *host))
        if is_new and _is_plain_remote(name, box.get(url, ()), box.get(fetch, ()), hostname):
            taken |= {key: box[key] for key in keys if key in box}
    for name in _subsections(changes, "branch"):
        keys = remote, merge = f"branch.{name}.remote", f"branch.{name}.merge"
        is_wanted = _is_upstream(box.get(remote, ()), box.get(merge, ()), host | taken)
        is_untouched = all(host.get(key) == base.get(key) for key in keys)
        if is_wanted and is_untouched and re.fullmatch(_BRANCH, name) and name.isprintable():
            taken |= {key: changes[key] for key in keys if key in changes}
    return taken


def is_plain_url(url: str, hostname: str) -> bool:
    """Whether git reaches this over the network, with no login, helper or option in it."""
    if re.fullmatch(_WEB_URL, url, re.ASCII):
        return True
    found = next(filter(None, (re.fullmatch(each, url, re.ASCII) for each in _SSH_URLS)), None)
    if found is None:
        return False
    host = found["host"].lower().rstrip(".")  # ssh to this machine leads to a path again.
    is_here = host.partition(".")[0] == hostname.lower().partition(".")[0]
    return not (is_here or re.fullmatch(_LOOPBACK, host))


def _subsections(changes: Values, section: str) -> Iterator[str]:
    keys = (key for key in changes if key.startswith(f"{section}."))
    names = dict.fromkeys(key[len(section) + 1 :].rpartition(".")[0] for key in keys)
    return filter(None, list(names)[:MOST_CHANGES])


def _is_plain_remote(
    name: str, urls: tuple[str, ...], refspecs: tuple[str, ...], hostname: str
) -> bool:
    own_refs = rf"\+?refs/heads/(\*|\w[\w./-]*):refs/remotes/{re.escape(name)}/\1"
    return (
        re.fullmatch(_REMOTE, name, re.ASCII) is not None
        and len(urls) == 1
        and is_plain_url(urls[0], hostname)
        and all(re.fullmatch(own_refs, each) for each in refspecs)
    )


def _is_upstream(remotes: tuple[str, ...], refs: tuple[str, ...], config: Values) -> bool:
    if len(remotes) != 1 or len(refs) != 1:
        return not remotes and not refs
    is_known = remotes[0] == "." or f"remote.{remotes[0]}.url" in config
    return is_known and refs[0].isprintable() and bool(re.fullmatch(f"refs/{_BRANCH}", refs[0]))
