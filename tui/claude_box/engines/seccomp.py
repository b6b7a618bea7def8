"""A system call filter for what namespaces do not separate.

Keyrings hold the user's keys. A vsock reaches the hypervisor whatever the network namespace,
and io_uring could make one without calling `socket`. Other calling conventions, such as
32-bit x86, number their calls differently and are refused as a whole.
"""

import errno
import os
import socket
import struct

# machine: audit architecture, socket, (add_key, request_key, keyctl, io_uring_setup)
_MACHINES = {
    "x86_64": (0xC000003E, 41, (248, 249, 250, 425)),
    "aarch64": (0xC00000B7, 198, (217, 218, 219, 425)),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_X32 = 0x40000000
INSTRUCTION = struct.Struct("HBBI")


def program() -> bytes | None:
    """Classic BPF, or None on a machine that the table lacks."""
    if (machine := _MACHINES.get(os.uname().machine)) is None:
        return None
    architecture, socket_call, refused = machine
    absent = (_RETURN, 0, 0, _ERRNO | errno.ENOSYS)
    steps = [
        *((_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent),
        *((_LOAD, 0, 0, _CALL), (_IF_AT_LEAST, 0, 1, _X32), absent),
        *(step for call in refused for step in ((_IF_EQUAL, 0, 1, call), absent)),
        (_IF_EQUAL, 0, 3, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 0, 1, socket.AF_VSOCK),
        (_RETURN, 0, 0, _ERRNO | errno.EAFNOSUPPORT),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(INSTRUCTION.pack(*step) for step in steps)
