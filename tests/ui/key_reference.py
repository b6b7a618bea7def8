"""The key reference at the end of docs/tui.md. Rewrite it: `python -m tests.ui.key_reference`."""

import importlib
import pkgutil
from pathlib import Path

from textual.dom import DOMNode

import claude_box.ui
from claude_box.ui.keys import sections

MANUAL = Path(__file__).parents[2] / "docs/tui.md"
MARK = "<!-- Generated from the bindings by: python -m tests.ui.key_reference -->\n"


def widget_classes():
    for module in pkgutil.walk_packages(claude_box.ui.__path__, "claude_box.ui."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, DOMNode):
                yield from [value] if value.__module__ == module.name else []


def reference():
    text = ""
    order = ("Everywhere", "Lists", "Launcher", "Folder picker", "Monitor", "Dialogs")
    found = sections(widget_classes())
    for section in sorted(found, key=lambda s: (order.index(s.title.partition(":")[0]), s.title)):
        text += f"\n### {section.title}\n\n| Key | Does |\n|---|---|\n"
        for keys, meaning in section.keys:
            text += f"| {' '.join(f'`{key}`' for key in keys.split())} | {meaning} |\n"
    return text


if __name__ == "__main__":
    MANUAL.write_text(MANUAL.read_text().partition(MARK)[0] + MARK + reference())
