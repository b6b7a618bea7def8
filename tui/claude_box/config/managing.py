"""Copies, renames, deletes and saves the user's profiles. Each call raises UsageError."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.config.items import brought, without
from claude_box.config.lookup import builtin_file, names_a_file
from claude_box.config.profiles import Profiles, added, check_name, merged
from claude_box.config.schema import Layer, write_layer
from claude_box.errors import UsageError
from claude_box.folders import private_folder
from claude_box.policy.profile import Profile
from claude_box.text import tilde


def copy_profile(profiles: Profiles, source: str, name: str) -> Path:
    """One of the user's own is copied with its comments. Any other is written out, merged."""
    file, profile = _free_file(profiles, name), profiles.load(source)
    if names_a_file(source) or not (own := profiles.own(source)):
        return profiles.write(file, write_layer(Layer(profile)))
    return profiles.write(file, profiles.text_of(own))


def rename_profile(profiles: Profiles, old: str, name: str) -> Path:
    """The user's files that extend it follow it."""
    source, file = _own_file(profiles, old), _free_file(profiles, name)
    dependents = list(_extending(profiles, source))
    profiles.load(old)
    source.rename(file)
    try:
        profiles.load(name)
    except UsageError:  # The new name is one that it extends.
        file.rename(source)
        raise
    for each in dependents:
        profiles.rewrite(each, lambda layer: Layer(layer.profile, name))
    return file


def delete_profile(profiles: Profiles, name: str) -> Path:
    """Moves the file out of the way, and returns where to."""
    file = _own_file(profiles, name)
    if not builtin_file(name) and (dependents := list(_extending(profiles, file))):
        raise UsageError(
            f"the profile {name} is extended by other settings",
            *(f"  {tilde(each)}" for each in dependents),
            "Change or delete those first.",
        )
    kept = private_folder(profiles.folders.state / "deleted-profiles")
    return Path(shutil.move(file, kept / f"{name}-{time.time_ns() // 1_000_000}.yaml"))


def save_without(
    profiles: Profiles, name: str, base: str, words: tuple[str, ...], addition: Profile
) -> Path:
    """Saves the profile `base`, less these items and with `addition`, as the user's `name`.

    A file cannot take anything out of what it extends. So the new one extends the nearest profile
    that brings none of the items, and spells out the rest.
    """
    check_name(name)
    target = profiles.own(name) or profiles.folders.profiles / f"{name}.yaml"
    chain = profiles.chain(profiles.find(base))
    kept = dict(chain)
    while kept and (target in kept or brought(merged(kept), words)):
        del kept[next(iter(kept))]
    spelled_out = merged({file: layer for file, layer in chain.items() if file not in kept})
    if target not in chain:
        spelled_out = replace(spelled_out, description=None)
    own = added(without(spelled_out, brought(spelled_out, words)), addition)
    extends = _reference(profiles, next(iter(kept)), name) if kept else None
    return profiles.rewrite(target, lambda _: Layer(own, extends))


def _reference(profiles: Profiles, file: Path, name: str) -> str:
    """Returns what the profile `name` must write to extend this file."""
    is_named = file.stem in profiles.names() and profiles.find(file.stem) == file
    return file.stem if is_named or file == builtin_file(name) else str(file)


def _own_file(profiles: Profiles, name: str) -> Path:
    check_name(name)
    if own := profiles.own(name):
        return own
    profiles.find(name)
    raise UsageError(f"the profile {name} is built in", "Copy it, or edit your own over it.")


def _free_file(profiles: Profiles, name: str) -> Path:
    check_name(name)
    if profiles.own(name):
        raise UsageError(f"you already have a profile named {name}")
    return profiles.folders.profiles / f"{name}.yaml"


def _extending(profiles: Profiles, file: Path) -> Iterator[Path]:
    """Yields the user's profiles and saved folder settings that extend this file directly."""
    for each in sorted(profiles.folders.config.glob("*/[!.]*.y*ml")):
        try:
            extended = list(profiles.chain(each))[1:2]
        except UsageError:
            continue
        if extended and os.path.abspath(extended[0]) == str(file):
            yield each
