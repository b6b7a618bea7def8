"""A system call filter against nested user namespaces, which podman's own filter allows.

`clone3` keeps its flags where a filter cannot read them. Told that the call does not exist,
the C library uses `clone`. Other calling conventions are left to the filter of every box.
"""

import errno
import os

from claude_box.engines.seccomp import INSTRUCTION

# machine: clone, unshare
_MACHINES = {"x86_64": (56, 272), "aarch64": (220, 97)}
_CLONE3, _CLONE_NEWUSER = 435, 0x10000000
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_CALL, _FIRST_ARGUMENT = 0, 16
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000


def program() -> bytes | None:
    """Classic BPF, or None on a machine that the table lacks."""
    if (calls := _MACHINES.get(os.uname().machine)) is None:
        return None
    steps = [
        (_LOAD, 0, 0, _CALL),
        (_IF_EQUAL, 0, 1, _CLONE3),
        (_RETURN, 0, 0, _ERRNO | errno.ENOSYS),
        (_IF_EQUAL, 1, 0, calls[0]),
        (_IF_EQUAL, 0, 3, calls[1]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_ANY_BIT, 0, 1, _CLONE_NEWUSER),
        (_RETURN, 0, 0, _ERRNO | errno.EPERM),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(INSTRUCTION.pack(*step) for step in steps)
