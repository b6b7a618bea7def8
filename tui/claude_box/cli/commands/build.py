"""`claude-box build`, and the offer of a build to a launch that finds no image."""

import sys

from claude_box.engines.choice import ImageMissing, builder
from claude_box.policy.profile import EngineName
from claude_box.text import say


def build(engine: EngineName | str | None, base: str | None) -> int:
    chosen = builder(EngineName(engine or EngineName.AUTO))
    say(f"building the image with {chosen.name}")
    chosen.build(base)
    say("the image is built", f"Use it: claude-box --engine {chosen.name}")
    return 0


def offer_build(missing: ImageMissing) -> bool:
    """Ask, if there is a terminal to ask on. Return True if the image was then built."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    say(*missing.lines[:-1])
    print("Build it now? It downloads Debian's packages. [y/N] ", end="", file=sys.stderr)
    sys.stderr.flush()
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        return False
    return build(missing.engine, None) == 0
