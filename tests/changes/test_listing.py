import pytest

from claude_box.changes import marks
from claude_box.changes.listing import listing, patch
from claude_box.changes.selection import Selection, select
from tests.support.recording import Recording


def test_listing_counts_lines_and_keeps_gits_state_apart(tmp_path):
    session = Recording(tmp_path)
    session.shell(
        "git init -qb main; seq 3 | tee a b; mkdir node_modules; git add .; git commit -m1"
    )
    session.begin()
    session.shell("seq 2 5 >a; rm -r b node_modules; printf '\\0' >c; git branch side")
    session.turn()
    session.shell("echo all: >Makefile; echo '* -diff' >.gitattributes")
    session.end()
    with session.review() as review:
        first = listing(review, Selection(), turn=1)
        assert [tuple(each) for each in first.files] == [
            ("/workspace/a", "modified", 2, 1, False, False),
            ("/workspace/b", "deleted", 0, 3, False, False),
            ("/workspace/c", "added", 0, 0, True, False),
        ]
        assert first.git_state == {"/workspace/.git/refs/heads/side": "added"}
        assert list(first.unrecorded) == ["/workspace/node_modules"]
        assert listing(review, Selection()).summary == "changed 5 files (+4 −4)"
        only_a = select(review.roots, ["a"], str(session.source))
        assert patch(review, only_a).endswith(b"-1\n 2\n 3\n+4\n+5\n")


@pytest.mark.parametrize(
    ("path", "outside", "by_itself"),
    [
        ("src/app.py", False, False),
        ("docs/Makefile.md", False, False),
        (".vscode/extensions.json", False, False),
        (".claude/worktrees/try/app.py", False, False),
        ("lib/makefile", True, False),
        (".github/workflows/ci.yml", True, False),
        ("web/package.json", True, False),
        (".husky/pre-commit", True, True),
        ("api/.envrc", True, True),
        (".claude/hooks/deep/check.sh", True, True),
    ],
)
def test_files_that_run_outside_the_box_are_marked(path, outside, by_itself):
    assert (marks.runs_outside(path), marks.runs_by_itself(path)) == (outside, by_itself)


def test_refs_are_listed_by_what_they_mean_and_not_by_how_git_stores_them(tmp_path):
    recording = Recording(tmp_path)
    recording.shell("git init -qb main; git commit -q --allow-empty -m a; git branch old")
    recording.begin()
    for script in ("git gc -q", "git commit -q --allow-empty -m b; git branch -m old new"):
        recording.shell(script)
        recording.turn()
    with recording.review() as changes:
        assert listing(changes, Selection(), 1).git_state == {}
        assert listing(changes, Selection(), 2).git_state == {
            "/workspace/.git/refs/heads/main": "modified",
            "/workspace/.git/refs/heads/new": "added",
            "/workspace/.git/refs/heads/old": "deleted",
        }
