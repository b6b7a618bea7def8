"""`claude-box profile list`, `show`, `save`, `edit`, `copy`, `rename` and `rm`."""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from claude_box.agents.table import agent_flags
from claude_box.config.editing import edit_profile
from claude_box.config.items import without
from claude_box.config.lookup import DEFAULT
from claude_box.config.managing import copy_profile, delete_profile, rename_profile, save_without
from claude_box.config.profiles import Profiles
from claude_box.config.schema import Layer, write_layer
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import plain, say, tilde


def list_profiles(as_json: bool) -> int:
    listed = Profiles(Folders.of_user()).list()
    if as_json:
        print(json.dumps([each._asdict() for each in listed]))
        return 0
    width = max(len(plain(each.name)) for each in listed)
    for name, description, builtin in listed:
        origin = "built in" if builtin else "yours"
        print(f"{plain(name):{width}}  {origin:8}  {plain(description)}".rstrip())
    return 0


def show(reference: str | None) -> int:
    """Prints a profile as YAML, with all that it extends merged in."""
    name = DEFAULT if reference is None else reference
    sys.stdout.write(write_layer(Layer(Profiles(Folders.of_user()).load(name))))
    return 0


def lasting_settings(request: Request) -> Profile:
    """Returns a request's flags as a file keeps them. Refuses those that are for one run."""
    for_one_run = {
        "--print": request.print,
        "--exec": request.exec is not None,
        "--shell": request.shell,
        "--detach": request.detach,
        "--label": request.label is not None,
    }
    passing = [flag for flag, is_given in for_one_run.items() if is_given]
    is_lasting = agent_flags().is_lasting
    passing += [word.partition("=")[0] for word in request.claude_flags if not is_lasting(word)]
    if passing:
        raise UsageError(f"{passing[0]} is for one run, so a profile cannot keep it")
    given = request.overrides
    return replace(given, claude_args=request.claude_flags + given.claude_args)


def save(request: Request, name: str, extends: str | None) -> int:
    profiles, given = Profiles(Folders.of_user()), lasting_settings(request)
    if request.without:
        base = extends or (name if name in profiles.names() else DEFAULT)
        without(profiles.load(base), request.without)  # Refuses a slip.
        file = save_without(profiles, name, base, request.without, given)
    else:
        file = profiles.add(name, given, extends)
    say(f"saved to {tilde(file)}", f"Use it with: --profile {shlex.quote(name)}")
    for path in filter(None, (given.workspace, *(mount.path for mount in given.mounts))):
        if not os.path.isdir(path):
            say(f"{tilde(path)} is not a directory, so the profile cannot launch yet")
    return 0


def edit(name: str | None) -> int:
    say_edited(edit_profile(Profiles(Folders.of_user()), DEFAULT if name is None else name))
    return 0


def say_edited(file: Path | None) -> None:
    say(f"saved to {tilde(file)}" if file else "nothing was changed")


def copy(source: str, name: str) -> int:
    say(f"copied to {tilde(copy_profile(Profiles(Folders.of_user()), source, name))}")
    return 0


def rename(old: str, name: str) -> int:
    say(f"renamed to {tilde(rename_profile(Profiles(Folders.of_user()), old, name))}")
    return 0


def remove(name: str) -> int:
    kept = delete_profile(Profiles(Folders.of_user()), name)
    say(f"deleted the profile {name}", f"Its text is kept in {tilde(kept)}.")
    return 0
