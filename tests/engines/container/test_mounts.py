import os
from pathlib import Path

import pytest

from claude_box.engines.container import staging
from claude_box.engines.container.mounts import arrange
from claude_box.errors import BoxError
from claude_box.policy.layout import Bind, File, Link, Scratch

FOLDER = Path("/session")


def test_a_writable_file_in_scratch_stays_off_the_hosts_disk():
    login = File("/home/me/.claude/login.json", b"token", writable=True)
    settings = File("/home/me/.claude/settings.json", b"{}")
    mounts = arrange((Scratch("/home/me"), login, settings), FOLDER, ())

    assert mounts.inside == (login,)
    assert list(mounts.files.values()) == [settings]
    assert mounts.mounted == (
        Scratch("/home/me"),
        Scratch("/home/me/.claude"),
        Bind(FOLDER / "0", settings.target),
    )


@pytest.mark.parametrize("target", ["/shop", "/opt/shop", "/usr/src/shop", "/workspace/link"])
def test_a_link_that_would_hide_or_change_other_files_is_reported(target):
    link = Link(target, "/workspace")
    mounts = arrange((Bind(Path("/srv/shop"), "/workspace", True), link), FOLDER, ())
    assert (mounts.unlinked, mounts.links) == ((link,), {})


def test_a_link_beside_the_home_gets_a_folder_with_room_for_the_home(tmp_path):
    mounts = arrange((Scratch("/home/me"), Link("/home/shop", "/workspace")), tmp_path, ())
    staging.stage(mounts)

    holder = tmp_path / "links/home"
    assert mounts.mounted == (Bind(holder, "/home"), Scratch("/home/me"))
    assert os.readlink(holder / "shop") == "/workspace"
    assert (holder / "me").is_dir()


def test_a_missing_mount_point_is_made_but_never_through_a_symlink(tmp_path):
    shop, outside = tmp_path / "shop", tmp_path / "outside"
    shop.mkdir()
    outside.mkdir()
    (shop / "planted").symlink_to(outside)
    workspace = Bind(shop, "/workspace", writable=True)

    staging.stage(arrange((workspace, Scratch("/workspace/a/b")), tmp_path, ()))
    assert (shop / "a/b").is_dir()
    with pytest.raises(BoxError, match="symlink"):
        staging.stage(arrange((workspace, Scratch("/workspace/planted/b")), tmp_path, ()))
    assert not list(outside.iterdir())


@pytest.fixture
def root():
    """The host's own root stands in for a container's."""
    descriptor = os.open("/", os.O_PATH)
    yield descriptor
    os.close(descriptor)


def test_a_container_that_has_another_file_than_the_plan_is_refused(tmp_path, root):
    (tmp_path / "other").mkdir()
    staging.confirm(arrange([Bind(tmp_path, str(tmp_path), True)], FOLDER, ()), root, ())
    with pytest.raises(BoxError, match="something else"):
        staging.confirm(arrange([Bind(tmp_path, f"{tmp_path}/other", True)], FOLDER, ()), root, ())


def test_a_source_that_became_a_symlink_in_a_writable_mount_is_refused(tmp_path, root):
    (tmp_path / "config").symlink_to("/etc")
    binds = [Bind(tmp_path, str(tmp_path), True), Bind(tmp_path / "config", "/etc")]
    with pytest.raises(BoxError, match="something else"):
        staging.confirm(arrange(binds, FOLDER, ()), root, ())


def test_a_writable_mount_below_a_read_only_one_is_refused(tmp_path, root):
    (tmp_path / "disk").mkdir()
    points = [f"{tmp_path}/disk"]
    staging.confirm(arrange([Bind(tmp_path, str(tmp_path), True)], FOLDER, ()), root, points)
    with pytest.raises(BoxError, match="disk is writable"):
        staging.confirm(arrange([Bind(tmp_path, str(tmp_path))], FOLDER, ()), root, points)
