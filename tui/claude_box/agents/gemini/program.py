"""Puts Gemini CLI's npm package in a box, behind a script that starts it with `preload.cjs`."""

import shlex
from dataclasses import replace
from pathlib import Path

from claude_box.agents.adapter.hooks import HOOK_COMMAND
from claude_box.agents.adapter.program import Program, in_package, path_in_box
from claude_box.policy.layout import TOOLS, File, Grant, Link

PACKAGE = "@google/gemini-cli"
_PRELOAD = f"{TOOLS}/gemini-preload.cjs"


class _Preloaded(Program):
    def grant(self, name: str, title: str) -> Grant:
        grant = super().grant(name, title)
        link = next(each for each in grant.placements if isinstance(each, Link))
        script = f'#!/bin/sh\nexec node --require={_PRELOAD} {shlex.quote(link.points_to)} "$@"\n'
        preload = Path(__file__).with_name("preload.cjs").read_text()
        placements = (
            *(each for each in grant.placements if each is not link),
            File(path_in_box(name), script.encode(), executable=True),
            File(_PRELOAD, preload.replace("@HOOK_COMMAND@", HOOK_COMMAND).encode()),
        )
        return replace(grant, placements=placements)


def identify(path: Path) -> Program | None:
    found = in_package(path, PACKAGE)
    return _Preloaded(*found) if found else None
