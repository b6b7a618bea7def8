"""`claude-box profile list`, `show` and `save`."""

import json
import sys
from dataclasses import replace

from claude_box.claude.flags import is_lasting
from claude_box.cli.grammar import to_request
from claude_box.cli.words import Words
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profiles import Profiles
from claude_box.policy.schema import Layer, write_layer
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


def show(reference: str) -> int:
    """What it prints is itself a profile, with all that this one extends merged in."""
    sys.stdout.write(write_layer(Layer(Profiles(Folders.of_user()).load(reference))))
    return 0


def save(name: str, words: Words) -> int:
    request = to_request(words)
    passing = [
        flag for flag in ("--print", "--exec", "--shell", "--detach", "--label") if words.has(flag)
    ]
    passing += [word.partition("=")[0] for word in request.claude_flags if not is_lasting(word)]
    if passing:
        raise UsageError(f"{passing[0]} is for one run, so a profile cannot keep it")
    profiles = Profiles(Folders.of_user())
    if name in profiles.names() and not words.has("--profile"):
        request = replace(request, profile=name)
    arguments = request.claude_flags + request.overrides.claude_args
    request = replace(request, overrides=replace(request.overrides, claude_args=arguments))
    say(f"saved {tilde(profiles.save(name, request))}", f"Use it with: --profile {name}")
    return 0
