"""The copy of a folder, made with no box."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from hypothesis import given, settings

from claude_box.changes import recorder
from claude_box.changes.copying import location
from claude_box.changes.copying.repositories import Layout
from claude_box.changes.copying.tree import Rules
from claude_box.changes.copying.workspace import WorkspaceCopy
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.statcache import is_settled
from claude_box.changes.snapshots.workers import Workers
from claude_box.changes.store import SnapshotStore
from tests.support.servers import wait_for
from tests.support.trees import account, edit, edits
from tests.support.workspaces import repository


def copy_of(source, choose=lambda folder, names: names, labelled=()):
    tree = source.parent / "state/copies/one"
    copy = WorkspaceCopy(Layout.of(source, "/workspace", None), tree, location.store_of(tree))
    copy.make(Rules(choose, (), time.time_ns(), labelled), (), lambda done: None)
    copy.finish()
    return tree


def times(top):
    paths = (Path(folder, name) for folder, *inside in os.walk(top) for x in inside for name in x)
    return {path.relative_to(top): path.lstat().st_mtime_ns for path in (top, *paths)}


def snapshot(store, top):
    return recorder.begin(store, "one", [Root("/workspace", top, top)]).checkpoints[0].trees[0]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(edits)
def test_a_copy_is_the_same_tree_with_the_same_snapshot(steps):
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "project")).mkdir()
        edit(source, steps)
        tree = copy_of(source)
        assert (account(tree), times(tree)) == (account(source), times(source))
        apart = SnapshotStore(Path(folder, "apart"))
        assert snapshot(location.store_of(tree), tree) == snapshot(apart, source)


def test_a_large_tree_is_copied_and_recorded_whole_by_the_workers(tmp_path):
    edit_list = [("write", f"d{n % 40}/e{n % 3}/{n}", b"%d" % n) for n in range(2500)]
    (source := tmp_path / "project").mkdir()
    edit(source, edit_list)
    tree, apart = copy_of(source), SnapshotStore(tmp_path / "apart")
    assert account(tree) == account(source)
    for store, top in ((location.store_of(tree), tree), (apart, source)):
        recorded = snapshot(store, top)
        with store.objects() as objects:
            files = [each for each in trees.compare(objects, None, recorded) if each.new.is_file]
            held = {("write", each.path, objects.read(each.new.id)) for each in files}
        assert held == set(edit_list)


def test_each_shared_task_is_done_once_however_many_there_are():
    for tasks in (0, 1, 2048, 5000):
        done = Workers().share(tasks, list)
        assert sorted(number for numbers in done for number in numbers) == list(range(tasks))


def test_a_file_whose_time_is_out_of_the_stat_caches_range_is_read_every_time(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:  # ext4 would clamp the time.
        top, store = Path(folder), SnapshotStore(tmp_path)
        for content in (b"old", b"new"):
            for name in ("a", "b"):
                (top / name).write_bytes(content + name.encode())
                os.utime(top / name, (1 << 40, 1 << 40))
            wait_for(lambda: is_settled((top / "b").stat().st_ctime_ns, time.time_ns()))
            recorded = snapshot(store, top)
            with store.objects() as objects:
                held = [objects.read(each.id) for each in trees.read(objects, recorded).values()]
            assert held == [content + b"a", content + b"b"]


def test_what_the_host_moves_or_packs_meanwhile_is_neither_lost_nor_doubled(one_machine):
    source = repository(one_machine, tracked={"a/file": "a", "z/file": "z"})
    script = "mv a/file z/moved; mv z y; git add -A; git commit -qm moved; git gc -q --prune=now"
    marker = one_machine.root / "changed"

    def choose(folder, names):
        if folder.endswith("/.git/objects"):
            with contextlib.suppress(FileExistsError):
                marker.touch(exist_ok=False)
                one_machine.shell(script, cwd=source)
        return names

    tree = copy_of(source, choose)
    assert account(tree, [".git"]) == account(source, [".git"])
    checked = one_machine.shell("git fsck; git status -s; git log --format=%s", cwd=tree)
    assert checked.stdout == "moved\nfirst\n"


def test_a_folder_that_becomes_a_symlink_meanwhile_is_not_followed(tmp_path):
    edit(tmp_path, [("write", "project/a/own", b""), ("write", "outside/private", b"")])
    source = tmp_path / "project"

    def choose(folder, names):
        with contextlib.suppress(OSError):
            (source / "a/own").unlink()
            (source / "a").rmdir()
            (source / "a").symlink_to(tmp_path / "outside")
        return names

    tree = copy_of(source, choose)
    assert "a/private" not in account(tree)


def test_what_is_labelled_is_copied_and_not_stored(tmp_path):
    source = tmp_path / "project"
    edit(tmp_path, [("write", f"project/{p}", f"in {p}".encode()) for p in ("a", "b", "c/d")])
    tree = copy_of(source, labelled=[(source / name).stat().st_ino for name in "bc"])
    assert account(tree) == account(source)
    packs = b"".join(map(Path.read_bytes, location.store_of(tree).folder.rglob("*.pack")))
    assert (b"in a" in packs, b"in b" in packs, b"in c" in packs) == (True, False, False)


def test_a_sparse_file_stays_sparse_and_a_fifo_is_not_opened(tmp_path):
    (source := tmp_path / "project").mkdir()
    os.mkfifo(source / "pipe")
    with open(source / "disk", "wb") as disk:
        disk.seek(20 << 20)
        disk.write(b"middle")
        disk.truncate(40 << 20)
    tree = copy_of(source)
    assert (tree / "pipe").is_fifo()
    assert (tree / "disk").stat().st_blocks < 1000
    subprocess.run(["cmp", source / "disk", tree / "disk"], check=True)


def test_a_copy_is_removed_however_deep_and_closed_and_nothing_it_links_to(tmp_path):
    edit(tmp_path, [("write", "outside/kept", b""), ("link", "copies/one/out", "../../outside")])
    folder = os.open(tmp_path / "copies/one", os.O_RDONLY)
    for _ in range(1500):
        os.mkdir("deep", dir_fd=folder)
        above, folder = folder, os.open("deep", os.O_RDONLY, dir_fd=folder)
        os.fchmod(above, 0)
        os.close(above)
    os.close(folder)
    location.remove(tmp_path / "copies/one")
    assert list(account(tmp_path / "copies")) == []
    assert (tmp_path / "outside/kept").exists()
