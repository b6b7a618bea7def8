"""The walk's short cuts find what the plain way does."""

import os
import random
import socket

import pytest

from claude_box.guards.scan import listings, parallel
from claude_box.guards.scan.file_types import SETTINGS_IN_SOURCE, could_be_settings
from claude_box.guards.scan.listings import Listings
from claude_box.guards.scan.signatures import ENDS, NAMES, STARTS, is_candidate
from claude_box.guards.scan.walk import LANDMARKS, Walk
from claude_box.policy.mounts import Mount

FOLDERS = ("a", "b", "c", "node_modules", "vendor", ".ssh", ".claude")
FILES = (".env", "main.py", "config.py", "notes.txt", ".mcp.json", "id_rsa")


def mounts_of(*folders):
    return [Mount(folder, f"/mnt/{number}", True) for number, folder in enumerate(folders)]


def lists_in(seen):
    return {name: sorted(value) for name, value in vars(seen).items() if isinstance(value, list)}


def grow(root, chance, files):
    for _ in range(files):
        folder = root.joinpath(*chance.choices(FOLDERS, k=chance.randrange(4)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / chance.choice(FILES)).touch()


def test_every_name_in_the_tables_is_picked(tmp_path):
    names = {*NAMES, *LANDMARKS, *(f"x{end}" for end in ENDS), "py", "main.py"}
    names |= {f"{start}x.js" for start in (*STARTS, *SETTINGS_IN_SOURCE)}
    names |= {name.upper() for name in names}
    for name in names:
        (tmp_path / name).touch()
    seen = Walk(mounts_of(tmp_path)).run()
    assert set(map(os.path.basename, seen.candidates)) >= set(filter(is_candidate, names))
    assert set(map(os.path.basename, seen.others)) == set(filter(could_be_settings, names))
    assert set(map(os.path.basename, seen.landmarks)) == LANDMARKS


@pytest.mark.parametrize("everything", [False, True])
def test_several_processes_find_what_one_does(tmp_path, monkeypatch, everything):
    monkeypatch.setattr(parallel, "_FOLDERS_ALONE", 3)
    monkeypatch.setattr(parallel, "_FOLDERS_OF_A_SUBTREE", 4)
    grow(tmp_path, random.Random(1), 200)
    (inner := tmp_path / "a/b/c/inner").mkdir(parents=True)
    grow(inner, random.Random(2), 20)
    one, several = (
        walk(mounts_of(tmp_path, inner), everything=everything).run()
        for walk in (Walk, parallel.ParallelWalk)
    )
    assert (several.files, lists_in(several)) == (one.files, lists_in(one))


@pytest.mark.parametrize("seed", range(5))
def test_a_scan_with_earlier_listings_sees_every_change(tmp_path, monkeypatch, seed):
    chance, mounts = random.Random(seed), mounts_of(root := tmp_path / "shop")
    grow(root, chance, 100)
    grow(tmp_path / "planted", chance, 100)
    monkeypatch.setattr(listings, "_COARSEST_CLOCK_NS", 0)
    Walk(mounts, keep=(earlier := Listings())).run()
    while root.stat().st_ctime_ns <= earlier._before:  # Until the files' clock has ticked.
        root.touch()
    grow(root, chance, 5)
    (root / "a").rename(tmp_path / "gone")
    (tmp_path / "planted/a").rename(root / "a")  # The folders below keep their old times.
    monkeypatch.chdir(root / "b")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")

    walk, queue = Walk(mounts), [str(root)]
    while queue:
        queue += walk.scan_folder(queue.pop(), earlier)
    fresh = Walk(mounts).run()
    assert lists_in(walk.seen) == lists_in(fresh)
    assert walk.seen.files < fresh.files, "a kept listing leaves out the plain files"
