"""Runs the `podman` or `docker` program, out of reach of anything that a box could write."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.host.programs import SYSTEM_PATH, find_program
from claude_box.policy.layout import is_within
from claude_box.policy.profile import EngineName

ANSWER_SECONDS = 60


class Client:
    def __init__(self, name: EngineName, untrusted: tuple[Path, ...]) -> None:
        self.name = name
        self.untrusted = untrusted

    @cached_property
    def program(self) -> str:
        if found := find_program(self.name, self.untrusted):
            return str(found)
        raise BoxError(f"{self.name} is not installed")

    @cached_property
    def env(self) -> dict[str, str]:
        """Both programs look for helpers on PATH, so it loses every folder that is in a mount."""
        trusted = [
            entry
            for entry in (*os.get_exec_path(), *SYSTEM_PATH)
            if os.path.isabs(entry)
            and not any(
                is_within(route, str(folder))
                for route in (os.path.normpath(entry), os.path.realpath(entry))
                for folder in self.untrusted
            )
        ]
        return {**os.environ, "PATH": ":".join(dict.fromkeys(trusted))}

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                env=self.env,
                cwd="/",
                timeout=ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BoxError(f"{self.name} gave no answer in {ANSWER_SECONDS} s") from None
        except OSError as error:
            raise BoxError(f"cannot run {self.program}: {error.strerror}") from error


def quoted(output: str) -> list[str]:
    """The end of what a program said, as lines of an error."""
    return [f"  {line}" for line in output.strip().splitlines()[-6:]]
