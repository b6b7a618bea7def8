"""The themes, the one that the user chose, and the styles that every screen's text shares."""

import contextlib

from textual.theme import Theme

from claude_box.folders import Folders, private_folder, write_atomically

GOOD = "$text-success"
WARNING = "$text-warning"
BAD = "$text-error"
MUTED = "$foreground 60%"
KEY = "bold $text-primary"

DEFAULT = Theme(
    name="claude-box",
    primary="#d97757",
    secondary="#6a9bcc",
    accent="#6a9bcc",
    success="#7fb069",
    warning="#e0b050",
    error="#e5484d",
    foreground="#e6e2da",
    background="#17171a",
    surface="#202024",
    panel="#2b2b31",
    variables={
        "block-cursor-background": "#3b3b46",
        "block-cursor-foreground": "#ffffff",
        "block-cursor-text-style": "bold",
        "block-cursor-blurred-background": "#26262c",
    },
)

COLORLESS = Theme(
    name="no-color",
    ansi=True,
    primary="ansi_default",
    secondary="ansi_default",
    accent="ansi_default",
    success="ansi_default",
    warning="ansi_default",
    error="ansi_default",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-text-style": "reverse",
        "block-cursor-blurred-text-style": "bold",
        "input-cursor-text-style": "reverse",
        "button-focus-text-style": "bold reverse",
    },
)
"""Under NO_COLOR, where a cursor has to show without a background of its own."""


def chosen_theme(folders: Folders) -> str:
    try:
        return (folders.config / "theme").read_text(errors="replace").strip()
    except OSError:
        return ""


def remember_theme(folders: Folders, name: str) -> None:
    with contextlib.suppress(OSError):  # The theme still applies until the TUI closes.
        write_atomically(private_folder(folders.config) / "theme", f"{name}\n".encode())
