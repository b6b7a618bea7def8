"""The themes, the one that the user chose, and the styles that every screen's text shares."""

import contextlib
import os

from textual.theme import Theme

from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.terminal.background import is_light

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

LIGHT = Theme(
    name="claude-box-light",
    dark=False,
    primary="#a8431f",
    secondary="#1f5c99",
    accent="#1f5c99",
    success="#2a6b1f",
    warning="#8a5a00",
    error="#b3202a",
    foreground="#000000",
    background="#fbfaf7",
    surface="#f3f1eb",
    panel="#e4e1d8",
    variables={
        "text-primary": "#a03f1c",
        "text-secondary": "#1f5c99",
        "text-success": "#24631a",
        "text-warning": "#7d5000",
        "text-error": "#b01c26",
        "block-cursor-background": "#dfe3ee",
        "block-cursor-foreground": "#000000",
        "block-cursor-text-style": "bold",
        "block-cursor-blurred-background": "#edebe5",
        "input-selection-background": "#b9cdea",
    },
)
"""The text is black, so that `MUTED` keeps a contrast of 4.5 to 1 on every background."""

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


def first_theme(folders: Folders) -> str:
    """The one that the user chose, or else the one that suits the terminal. It may ask that."""
    if "NO_COLOR" in os.environ:
        return COLORLESS.name
    return chosen_theme(folders) or (LIGHT if is_light() else DEFAULT).name


def chosen_theme(folders: Folders) -> str:
    try:
        return (folders.config / "theme").read_text(errors="replace").strip()
    except OSError:
        return ""


def remember_theme(folders: Folders, name: str) -> None:
    with contextlib.suppress(OSError):  # The theme still applies until the TUI closes.
        write_atomically(private_folder(folders.config) / "theme", f"{name}\n".encode())
