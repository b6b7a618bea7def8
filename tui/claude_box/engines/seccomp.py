"""A system call filter for what namespaces do not separate.

Keyrings hold the user's keys. A vsock reaches the hypervisor whatever the network namespace,
and io_uring could make one without calling `socket`. Other calling conventions, such as
32-bit x86, number their calls differently and are refused as a whole. The box's pid 1 cannot
be traced, because it is what ends the box when the supervisor dies.

It also forbids nested user namespaces, which podman and an old or setuid bwrap allow. `clone3`
keeps its flags where a filter cannot read them. Told that the call does not exist, the C
library uses `clone`.
"""

import errno
import os
import socket
import struct

from claude_box.engines.interface import Shortfall

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_X32, _CLONE_NEWUSER = 0x40000000, 0x10000000
INSTRUCTION = struct.Struct("HBBI")

# machine: its column in the tables below, and its audit architecture
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_ABSENT = {
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "clone3": (435, 435),
}
# call: its numbers, which argument, the test and the value that refuse it, the error
_REFUSED = {
    "socket": ((41, 198), 0, _IF_EQUAL, socket.AF_VSOCK, errno.EAFNOSUPPORT),
    "ptrace": ((101, 117), 1, _IF_EQUAL, 1, errno.EPERM),
    "process_vm_writev": ((311, 271), 0, _IF_EQUAL, 1, errno.EPERM),
    "clone": ((56, 220), 0, _IF_ANY_BIT, _CLONE_NEWUSER, errno.EPERM),
    "unshare": ((272, 97), 0, _IF_ANY_BIT, _CLONE_NEWUSER, errno.EPERM),
}


def shortfalls() -> tuple[Shortfall, ...]:
    if (machine := os.uname().machine) in _MACHINES:
        return ()
    reason = f"no system call filter on {machine}: your kernel keyrings may be within reach"
    return (Shortfall("call-filter", reason),)


def program() -> bytes | None:
    """Classic BPF, or None on a machine that the table lacks."""
    if (machine := _MACHINES.get(os.uname().machine)) is None:
        return None
    column, architecture = machine
    absent = (_RETURN, 0, 0, _ERRNO | errno.ENOSYS)
    steps = [
        *((_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent),
        *((_LOAD, 0, 0, _CALL), (_IF_AT_LEAST, 0, 1, _X32), absent),
    ]
    for numbers in _ABSENT.values():
        steps += [(_IF_EQUAL, 0, 1, numbers[column]), absent]
    for numbers, argument, test, value, error in _REFUSED.values():
        steps += [
            *((_LOAD, 0, 0, _CALL), (_IF_EQUAL, 0, 3, numbers[column])),
            *((_LOAD, 0, 0, _FIRST_ARGUMENT + 8 * argument), (test, 0, 1, value)),
            (_RETURN, 0, 0, _ERRNO | error),
        ]
    steps.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(INSTRUCTION.pack(*step) for step in steps)
