"""Shares out the process's file descriptors, so that a box cannot use them all up.

The gateway runs in the supervisor's process. Descriptors go, in this order, to what is open
already, to the rest of the supervisor, to the gateway's fixed needs, and to a few connections
for each listener. The listeners share what is left, each up to its own limit.
"""

import os
import resource
from collections.abc import Sequence

from claude_box.errors import BoxError

SUPERVISOR_RESERVE = 192
"""For the guards, the log, the control socket's clients and a login's renewal."""

_PER_CONNECTION = 2
"""One socket to the box, and one to the outside."""
_ROOMY_LIMIT = 16384


class Quota:
    """Counts one listener's open connections. It always has room for `reserved` of them."""

    def __init__(self, reserved: int, limit: int, descriptors: int = _PER_CONNECTION) -> None:
        self.descriptors = descriptors
        """How many each connection holds."""
        self.reserved = min(reserved, limit)
        self.limit = limit
        self.pool = _Pool(0)
        self._open = 0

    def take(self) -> str | None:
        """Count one more connection, or return why there is no room for it."""
        if self._open >= self.limit:
            return f"{self.limit} are open"
        if self._open >= self.reserved:
            if self.pool.free < self.descriptors:
                return "the session has no open files to spare: raise `ulimit -Hn` for more"
            self.pool.free -= self.descriptors
        self._open += 1
        return None

    def give_back(self) -> None:
        self._open -= 1
        if self._open >= self.reserved:
            self.pool.free += self.descriptors


class _Pool:
    def __init__(self, free: int) -> None:
        self.free = free


def share_descriptors(quotas: Sequence[Quota], fixed: int) -> None:
    """Raise the soft limit, and let the quotas share what it leaves after `fixed` descriptors.

    Raises BoxError if the hard limit is too low for what is reserved.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = len(os.listdir("/proc/self/fd")) + SUPERVISOR_RESERVE + fixed
    needed += sum(quota.descriptors * quota.reserved for quota in quotas)
    if hard < needed:
        raise BoxError(
            f"the limit on open files is {hard}, and this session needs at least {needed}",
            "Raise the hard limit that `ulimit -Hn` shows: `nofile` in /etc/security/limits.conf, "
            "LimitNOFILE= for a service, or --ulimit for a container. Nothing was run.",
        )
    limit = max(soft, min(needed + _ROOMY_LIMIT, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    pool = _Pool(limit - needed)
    for quota in quotas:
        quota.pool = pool
