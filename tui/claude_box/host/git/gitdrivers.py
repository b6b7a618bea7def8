"""Rewrites git's filters and merge drivers, so that in a box each works or fails with a reason.

git passes content through a filter that is undefined, or that fails and is not `required`. It
merges as text when a merge driver is undefined. So every driver that the host defines is defined
in the box too, every filter is required, and each command first checks that its programs are there.
"""

import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box.host.git.gitsettings import GitSetting, GitSettings
from claude_box.policy.layout import TOOLS, File

SCRIPT = f"{TOOLS}/git/driver"
HIDDEN_ATTRIBUTE = "claude-box-hidden"
"""Marks the tracked files of which a box has only a stand-in. git_driver.sh names it too."""

_KEY = r"(filter)\.(.+)\.(clean|smudge|process)|(merge)\.(.+)\.(driver)"
_LFS_COMMAND = r"(?:\S*/)?git[- ]lfs( (?:clean|smudge|filter-process)(?: --skip| --| %f)*)"
# Arguments that cannot be a password: a bare option, a placeholder of git's, or a usual verb.
_PLAIN_ARGUMENT = r"-[A-Za-z]?|--[a-z-]*|%[A-Za-z]|clean|smudge|merge|process|filter|git"
_MOST_PROGRAMS = 32


class Drivers(NamedTuple):
    can_read: Callable[[GitSetting], bool]
    """Whether the box can read this setting in its own file, so that a copy reveals nothing."""
    host_path: str
    """The host's PATH."""
    home: str
    hides_tracked_files: bool

    def for_box(self, settings: GitSettings, own: GitSettings) -> dict[str, str]:
        """The box's settings for the drivers in `settings`. `own` are the repository's part."""
        drivers: defaultdict[tuple[str, str], GitSettings] = defaultdict(dict)
        for key, setting in settings.items():
            if match := re.fullmatch(_KEY, key):
                kind, name, step = filter(None, match.groups())
                drivers[kind, name][step] = setting
        made: dict[str, str] = {}
        for (kind, name), steps in drivers.items():
            if kind == "merge":
                values = {"driver": self._command(f"merge driver {name}", name, steps["driver"])}
            else:
                values = self._filter(name, steps, f"filter.{name}.process" in own)
            made |= {f"{kind}.{name}.{step}": value for step, value in values.items()}
        return made

    def _filter(self, name: str, steps: GitSettings, has_own_process: bool) -> dict[str, str]:
        values = {step: self._command(f"filter {name}", name, each) for step, each in steps.items()}
        if values.get("process") == "" or not any(values.values()):
            return values  # An empty command turns the filter off.
        if self.hides_tracked_files:
            # A stand-in must not be filtered and staged. Only `clean` is told which file it has.
            if values.get("clean"):
                staged = f"{SCRIPT} is-hidden %f && exec git cat-file blob :0:%f"
                values["clean"] = f"{staged}; {values['clean']}"
            if values.get("clean") and values.get("smudge") and not has_own_process:
                values.pop("process", None)
            elif "process" in values:
                check = shlex.join([SCRIPT, "none-hidden", name])
                values["process"] = f"{check} || exit; {values['process']}"
        if "process" not in values:  # A required filter needs both directions.
            values = {step: values.get(step) or "cat" for step in ("clean", "smudge")}
        return values | {"required": "true"}

    def _command(self, driver: str, name: str, setting: GitSetting) -> str:
        if not setting.value:
            return ""
        if lfs := re.fullmatch(_LFS_COMMAND, setting.value):
            return f"git-lfs{lfs[1]}"  # `git lfs install` accepts only its own spelling.
        if not (self.can_read(setting) or _is_plain(setting.value, name)):
            return refusal(
                driver,
                f"its command, in {setting.file}, could hold a secret and so was left out; "
                "define it in the repository's config, or put it in a script on your PATH",
            )
        programs = list(self._programs(setting.value))
        return f"{_call('needs', driver, *programs)} || exit; {setting.value}"

    def _programs(self, command: str) -> Iterator[str]:
        """The words that name a program or a file on the host.

        Each is checked, since a pipeline succeeds even when its first program is missing.
        """
        spelled = re.sub(r"(?<![\w/])(~|\$HOME|\$\{HOME\})(?=/)", lambda _: self.home, command)
        words = dict.fromkeys(re.findall(r"""[^\s"'`|&;()<>=\0]+""", spelled))
        for word in list(words)[:_MOST_PROGRAMS]:
            if "/" not in word:
                if shutil.which(word, path=self.host_path):
                    yield word
            elif os.path.isabs(word) and os.path.isfile(word):
                yield word


def refusal(driver: str, reason: str) -> str:
    """A command that fails, and says why."""
    return _call("refuse", driver, reason)


def script() -> File:
    return File(SCRIPT, Path(__file__).with_name("git_driver.sh").read_bytes(), executable=True)


def _call(*words: str) -> str:
    return shlex.join([SCRIPT, *words]).replace("%", "%%")


def _is_plain(command: str, name: str) -> bool:
    """Whether it is one program, with no argument that could be a secret."""
    program, *arguments = [word.strip("\"'") for word in command.split()] or [""]
    return re.fullmatch(r"[\w./~+-]+", program) is not None and all(
        each == name or re.fullmatch(_PLAIN_ARGUMENT, each) for each in arguments
    )
