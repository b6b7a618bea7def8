"""A repository, and the work that a box does in it."""

from tests.faults.host import require
from tests.support.trees import account

FILES = 600

EDITS = """
for file in src/0/*; do echo changed >> $file; done
rm -r src/1
mkdir -p new/deep; for n in $(seq 30); do seq $n 3000 > new/deep/$n; done
mv src/2/2 moved; chmod +x src/3/3; ln -s moved link
rm src/4/4; mkdir src/4/4; echo inner > src/4/4/file
"""
"""It stays under the 200 steps at which an undo flushes every disk of the machine."""


def make_project(host, chance):
    files = {f"src/{n % 20}/{n}": chance.randbytes(1500).hex() + "\n" for n in range(FILES)}
    host.machine.folder(host.project, {**files, ".gitignore": ".env\n"})
    host.git("git init -qb main; git add -A; git commit -qm first; git repack -qad")
    host.machine.write(host.project / ".env", "API_TOKEN=made-up-4f9c2d71b8e3\n")


def contents(host):
    """All that the user would miss or stumble over. git's objects and logs only ever grow."""
    return account(host.project, ["logs", "objects", "index"])


def require_same(found, wanted, when):
    paths = sorted(path for path in {*found, *wanted} if found.get(path) != wanted.get(path))
    require(not paths, f"{when}, {len(paths)} paths are wrong: {paths[:5]}")
