"""Toolchains outside the home, and the limit on their number. The rest is tested in real boxes."""

from pathlib import Path

from claude_box.host import toolfinder
from claude_box.host.toolfinder import ToolFinder


def make(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch(0o755 if "bin/" in path and "." not in path else 0o600)


def taken(finder, root):
    return {str(Path(each.target).relative_to(root)) for each in finder.placements}


def test_a_toolchain_in_opt_is_taken_by_its_parts_and_one_elsewhere_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(toolfinder, "_SHARED_AREAS", (f"{tmp_path}/opt",))
    make(tmp_path, "opt/mvn/bin/mvn", "opt/mvn/bin/m2.conf", "opt/mvn/boot/a", "opt/mvn/lib/a")
    make(tmp_path, "opt/mvn/conf/settings.xml", "opt/other/data", "srv/bin/tool", "srv/lib/a")
    finder = ToolFinder(Path.home(), (), ())
    assert finder.add_entry(f"{tmp_path}/opt/mvn/bin")
    assert not finder.add_entry(f"{tmp_path}/opt")
    assert not finder.add_entry(f"{tmp_path}/srv/bin")
    assert taken(finder, tmp_path) == {"opt/mvn/bin", "opt/mvn/boot", "opt/mvn/lib"}


def test_the_number_of_mounts_is_bounded(monkeypatch):
    monkeypatch.setattr(toolfinder, "MAX_PARTS", 2)
    make(Path.home(), "bin/a", "bin/b", "bin/c", "bin/notes.txt")
    finder = ToolFinder(Path.home(), (), ())
    finder.add_entry(f"{Path.home()}/bin")
    assert (taken(finder, Path.home()), finder.is_full) == ({"bin/a", "bin/b"}, True)
