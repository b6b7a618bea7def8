"""Why bubblewrap could not make a box, and how to fix it."""

from pathlib import Path

from claude_box.errors import BoxError

INSTALL = "Install it with your package manager, such as: sudo apt install bubblewrap"

_APPARMOR = (
    "AppArmor limits user namespaces here, as on Ubuntu 24.04. Allow them for bwrap:",
    "  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' \\",
    "    | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap",
)
_TURNED_OFF = "User namespaces are turned off here. Turn them on: sudo sysctl -w {}"
# setting, the value that is in the way, the fix
_SETTINGS = (
    ("kernel/apparmor_restrict_unprivileged_userns", "1", _APPARMOR),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        (_TURNED_OFF.format("kernel.unprivileged_userns_clone=1"),),
    ),
    ("user/max_user_namespaces", "0", (_TURNED_OFF.format("user.max_user_namespaces=10000"),)),
)
_ABOUT_NAMESPACES = ("namespace", "uid map", "loopback", "mount proc", "make / slave")
_NESTED = (
    "bubblewrap needs user namespaces. A container or another sandbox may forbid them:",
    "run claude-box on the host, or try --engine podman or --engine docker.",
)


def explain(complaint: str, settings: Path = Path("/proc/sys")) -> BoxError:
    said = complaint.strip().splitlines() or ["it ended without a message"]
    fix: tuple[str, ...] = ()
    if any(word in complaint for word in _ABOUT_NAMESPACES):
        fixes = (
            lines
            for name, value, lines in _SETTINGS
            if (settings / name).exists() and (settings / name).read_text().strip() == value
        )
        fix = next(fixes, _NESTED)
    return BoxError("bubblewrap could not make a box", *(f"  {line}" for line in said), *fix)
