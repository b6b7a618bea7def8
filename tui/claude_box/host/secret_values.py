"""Reads the value of an injected secret: from the environment, a dotenv file or a command.

No message here holds a value, or anything that a command printed.
"""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from claude_box.errors import UsageError
from claude_box.host import dotenv
from claude_box.host.links import is_clear_of
from claude_box.host.programs import find_program
from claude_box.host.untrusted import follow, read_for_box, real_path
from claude_box.policy.injection import Injection
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.text import tilde

COMMAND_SECONDS = 60


def read_value(injection: Injection, plan: Plan, environ: Mapping[str, str]) -> str:
    """Raises UsageError."""
    if injection.command:
        value = _from_command(injection, plan, environ)
    elif injection.file:
        value = _from_file(injection, plan)
    elif (value := environ.get(injection.name, "")) == "":
        if injection.name in environ.values():  # The shell has expanded `--inject $NAME@HOST`.
            raise UsageError("--inject takes a variable's name, not its value", "Leave out the $.")
        raise UsageError(
            f"{injection.name} is not set on the host, so it cannot be injected",
            "Export it, or name its dotenv file with from: in a profile's inject entry.",
        )
    return value.strip()


def dotenv_path(injection: Injection, plan: Plan) -> Path:
    return plan.identity / os.path.expanduser(injection.file or "")


def _from_file(injection: Injection, plan: Plan) -> str:
    path, name = dotenv_path(injection, plan), injection.name
    problem = f"cannot read {name} from {tilde(path)}"
    is_outside = is_clear_of(path, untrusted_folders(plan.mounts))
    real = real_path(str(path)) if is_outside else follow(plan.mounts, str(path))
    if real is None:
        raise UsageError(
            f"{problem}: it is a symlink that leaves the mounts, and a box could have made it",
            "Name the file that it leads to.",
        )
    try:
        data = read_for_box(real, dotenv.MAX_SIZE + 1)
    except OSError as error:
        raise UsageError(f"{problem}: {error.strerror or error}") from None
    if len(data) > dotenv.MAX_SIZE:
        raise UsageError(f"{problem}: it is larger than 1 MiB")
    found = dotenv.assignments(dotenv.decode(data)).get(name)
    if found is None or not found.value:
        raise UsageError(f"{problem}: it has no value for that key")
    if "${" in found.value and found.quote != "'":
        raise UsageError(
            f"{problem}: its value refers to another variable",
            "Write the value out, in single quotes if the $ is part of it.",
        )
    return found.value


def _from_command(injection: Injection, plan: Plan, environ: Mapping[str, str]) -> str:
    untrusted = untrusted_folders(plan.mounts)
    words = [os.path.expanduser(word) for word in injection.command]
    problem = f"cannot get {injection.name} from {injection.source}"
    for word in filter(os.path.isabs, words):
        if not is_clear_of(word, untrusted):
            raise UsageError(f"{problem}: {tilde(Path(word))} is in a mount", "Move it out.")
    program = words[0] if os.path.isabs(words[0]) else None
    if "/" not in words[0] and (found := find_program(words[0], untrusted)):
        program = str(found)
    if program is None:
        raise UsageError(f"{problem}: no such program on PATH, outside the mounts")
    path = (each for each in os.get_exec_path(environ) if os.path.isabs(each))
    try:
        done = subprocess.run(
            [program, *words[1:]],
            env={**environ, "PATH": os.pathsep.join(p for p in path if is_clear_of(p, untrusted))},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{problem}: it did not finish in {COMMAND_SECONDS} s") from None
    except OSError as error:
        raise UsageError(f"{problem}: {error.strerror}") from None
    if done.returncode or not done.stdout.strip():
        outcome = f"exited with status {done.returncode}" if done.returncode else "printed nothing"
        raise UsageError(f"{problem}: it {outcome}", "Run it yourself to see why.")
    return os.fsdecode(done.stdout)
