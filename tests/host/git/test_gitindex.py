"""The index reader, against indexes that git writes and ones that a box could."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.host.git.gitindex import read_index
from claude_box.host.git.repository import Tracking
from tests.support.quick import sized

FILES = [
    ".env",
    "a b/é.txt",
    f"deep/{'x' * 200}/y",
    "deep/z",
    *(f"src/{n}" for n in range(sized(200, 20))),
]
SPLIT = (
    "git config splitIndex.maxPercentChange 100; git update-index --split-index\n"
    "git rm -qf .env src/1*; echo changed > deep/z; echo new > added; git add -A"
)
FORMS = {
    "v2": "git update-index --index-version 2",
    "v3": "git update-index --skip-worktree deep/z",
    "v4": "git update-index --index-version 4",
    "split": SPLIT,
    "split-v4": "git update-index --index-version 4\n" + SPLIT,
    "sparse": "git sparse-checkout set --cone --sparse-index deep",
}


def git_repository(folder, script="", init=""):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    start = f"git init -q {init}; git add -A; git -c user.name=A -c user.email=a@b commit -qm x\n"
    subprocess.run(["sh", "-ec", start + script], cwd=folder, check=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_the_index_reads_as_git_lists_it(tmp_path, form, hash_name):
    git_repository(tmp_path, FORMS[form], f"--object-format={hash_name}")
    listed = subprocess.check_output(["git", "ls-files", "-sz", "--sparse"], cwd=tmp_path)
    rows = [os.fsdecode(row).split("\t") for row in listed.split(b"\0")[:-1]]
    expected = {name: tuple(about.split()[:2]) for about, name in rows}
    index = Tracking().index(f"{tmp_path}/.git")
    assert {name: (f"{e.mode:06o}", e.object_id.hex()) for name, e in index.items()} == expected
    for name in (*FILES, "added", "z", "src"):
        assert Tracking().holds(f"{tmp_path}/{name}", is_folder=False) == (name in expected)
    assert Tracking().holds(f"{tmp_path}/deep", is_folder=True)


def test_intent_to_add_is_not_tracked(tmp_path):
    git_repository(tmp_path, "touch new; git add -N new")
    assert read_index(f"{tmp_path}/.git").keys() == set(FILES)


@pytest.fixture
def split_index(tmp_path):
    git_repository(tmp_path, FORMS["split-v4"])
    return tmp_path / ".git", (tmp_path / ".git/index").read_bytes()


@given(st.lists(st.tuples(st.integers(0), st.integers(0, 255)), max_size=6), st.integers(0, 60))
def test_a_damaged_index_never_raises(split_index, damage, cut):
    folder, content = split_index[0], bytearray(split_index[1])
    for place, byte in damage:
        content[-1 - place % len(content)] = byte
    (folder / "index").write_bytes(content[: len(content) - cut])
    assert len(read_index(str(folder))) <= 2 * len(FILES)


def test_a_fifo_in_place_of_the_index_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "index")
    assert read_index(str(tmp_path)) == {}
