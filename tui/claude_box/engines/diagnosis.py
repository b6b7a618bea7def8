"""Says why an engine could not make a box, and how to fix it."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from claude_box.errors import BoxError

INSTALL = "Install it with your package manager, such as: sudo apt install bubblewrap"

_APPARMOR = (
    "AppArmor limits user namespaces here, as on Ubuntu 24.04. Allow them for bwrap:",
    "  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' \\",
    "    | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap",
)
_TURNED_OFF = "User namespaces are turned off here. Turn them on: sudo sysctl -w {}"
# the sysctl, the value that is in the way, the fix
_SYSCTLS = (
    ("kernel/apparmor_restrict_unprivileged_userns", "1", _APPARMOR),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        (_TURNED_OFF.format("kernel.unprivileged_userns_clone=1"),),
    ),
    ("user/max_user_namespaces", "0", (_TURNED_OFF.format("user.max_user_namespaces=10000"),)),
)
_ABOUT_NAMESPACES = ("namespace", "uid map", "loopback", "mount proc", "make / slave")
_FULL_TABLES = {
    errno.ENFILE: "The system has no file descriptors left. Close programs, or raise fs.file-max.",
    errno.EMFILE: "claude-box has no file descriptors left. Raise the limit: ulimit -n 4096",
}
_NESTED = (
    "bubblewrap needs user namespaces. A container or another sandbox may forbid them:",
    "run claude-box on the host, or try --engine podman or --engine docker.",
)


class OutOfDescriptors(BoxError):
    """No engine is at fault, so trying another one is no use."""


@contextlib.contextmanager
def naming_a_full_table() -> Iterator[None]:
    """Turn an error that comes of a full descriptor table into one that says so."""
    try:
        yield
    except (OSError, BoxError) as error:
        for number, fix in _FULL_TABLES.items():
            # bwrap, an engine's client and a helper process pass on only the text.
            if os.strerror(number) in str(error):
                raise OutOfDescriptors(f"cannot make a box: {os.strerror(number)}", fix) from error
        raise


def explain(complaint: str, sysctls: Path = Path("/proc/sys")) -> BoxError:
    said = complaint.strip().splitlines() or ["it ended without a message"]
    if said[0].startswith("Failed to "):  # systemd-run's words. bwrap's start with its name.
        return BoxError(
            "systemd could not make a cgroup for the box's limits",
            *(f"  {line}" for line in said),
            "Check `systemctl --user status`, or launch with --memory none --pids none.",
        )
    fix: tuple[str, ...] = ()
    if any(word in complaint for word in _ABOUT_NAMESPACES):
        fixes = (
            lines
            for name, value, lines in _SYSCTLS
            if (sysctls / name).exists() and (sysctls / name).read_text().strip() == value
        )
        fix = next(fixes, _NESTED)
    return BoxError("bubblewrap could not make a box", *(f"  {line}" for line in said), *fix)
