"""Which paths of a box the agent's file tools may use, and how the box resolves a path."""

import re
from collections.abc import Callable
from functools import cached_property

from claude_box.frozen import Frozen
from claude_box.policy.layout import TOOLS, Bind, File, Placement, is_within
from claude_box.policy.mounts import Mount
from claude_box.policy.places import name_of
from claude_box.policy.profile import Access, Label

MAX_LINKS = 40
"""As in the kernel."""
MAX_PATH = 4096

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/gnu/store", TOOLS)
_SCRATCH = ("/tmp", "/var/tmp")
# Where these lead depends on the process that asks.
_PER_PROCESS = re.compile(r"/proc/[^/]+/(task/[^/]+/)?(root|cwd|fd|exe|map_files)(/|$)")

ReadLink = Callable[[str], str | None]


class Roots(Frozen, eq=False, repr=False):
    """The paths of the box that the agent's file tools may use."""

    home: str
    in_mounts: Callable[[str], tuple[Access | None, Label | None, str]]
    """What the plan's mounts and path rules say."""
    placements: tuple[Placement, ...] = ()
    agent_scratch: tuple[str, ...] = ()
    """The agent's own folders, in which its file tools may write."""
    mounts: tuple[Mount, ...] = ()

    def locate(self, path: str, read_link: ReadLink) -> str | None:
        """Resolve a path in the box, and spell it as rules and events do."""
        reached = resolve(path, read_link)
        return reached and name_of(self.mounts, reached)

    def access(self, path: str) -> tuple[Access | None, str]:
        """Return a resolved path's access, or None if it is under no root, and the rule's id."""
        access, _, rule = self.in_mounts(path)
        if access is not None:
            return access, rule
        nearest = max((root for root in self._others if is_within(path, root)), key=len)
        return self._others[nearest]

    @cached_property
    def _others(self) -> dict[str, tuple[Access | None, str]]:
        outside = (None, "outside-roots")
        return {
            "/": outside,
            **dict.fromkeys(_SYSTEM, (Access.READ, "system")),
            **dict.fromkeys((*_SCRATCH, *self.agent_scratch), (Access.WRITE, "scratch")),
            self.home: outside,  # It may lie in a scratch folder.
            **{
                each.target: (Access.WRITE if each.writable else Access.READ, "grant")
                for each in self.placements
                if isinstance(each, Bind) or (isinstance(each, File) and not each.writable)
            },
        }


def resolve(path: str, read_link: ReadLink) -> str | None:
    """Follow an absolute path as the kernel would, through parts that do not exist yet too.

    None if there is no one answer: a loop of links, a link of /proc, or no valid path.
    """
    if "\0" in path or len(path) > MAX_PATH:
        return None
    reached, links = "", 0
    ahead = path.split("/")[::-1]
    while ahead:
        name = ahead.pop()
        if name == "..":
            reached = reached.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{reached}/{name}"
            if _PER_PROCESS.match(step) or links > MAX_LINKS:
                return None
            if (target := read_link(step)) is None:
                reached = step
            else:
                links += 1
                reached = "" if target.startswith("/") else reached
                ahead += target.split("/")[::-1]
    return reached or "/"
