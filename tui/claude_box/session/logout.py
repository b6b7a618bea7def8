"""Warns the user if a session that they leave running would not survive their logout."""

from pathlib import Path

from claude_box.host import systemd
from claude_box.store.record import Record

_ENDS_AT_LOGOUT = (
    "this session will end when you log out. To keep sessions running: loginctl enable-linger"
)


def logout_notes(record: Record) -> tuple[str, ...]:
    untrusted = [Path(mount.host) for mount in record.mounts]
    ends = record.pid is not None and systemd.ends_at_logout(record.pid, untrusted)
    return (_ENDS_AT_LOGOUT,) if ends else ()
