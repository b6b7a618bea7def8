"""`policy/` decides from values alone: it does no I/O, and reads no clock or environment."""

import ast
from pathlib import Path

import pytest

from claude_box import policy

PURE_MODULES = (
    *("claude_box.policy", "collections", "dataclasses", "enum", "fnmatch", "functools", "idna"),
    *("ipaddress", "itertools", "math", "pathspec", "posixpath", "re", "typing"),
    "claude_box.frozen",
)
PURE_NAMES = (
    *("claude_box.text.counted", "claude_box.text.plain", "claude_box.text.size", "pathlib"),
    *("os.path.basename", "os.path.dirname", "os.path.join", "os.path.normpath"),
    *("unicodedata.normalize", "urllib.parse.unquote", "zlib.crc32"),
    *("socket.inet_aton", "socket.inet_ntoa", "shlex.quote"),
)
IMPURE_BUILTINS = {"open", "print", "input", "__import__"}
IMPURE_METHODS = {
    *("absolute", "abspath", "cwd", "exists", "expanduser", "expandvars", "glob", "home"),
    *("is_dir", "is_file", "is_symlink", "iterdir", "lstat", "mkdir", "open", "read_bytes"),
    *("read_text", "readlink", "realpath", "resolve", "rglob", "samefile", "stat", "touch"),
    *("unlink", "write_bytes", "write_text"),
}


def impurities(source):
    nodes = list(ast.walk(ast.parse(source)))
    modules = {a.asname or a.name for n in nodes if isinstance(n, ast.Import) for a in n.names}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    used, found = set(), set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and node not in inner:
            if ast.unparse(node).partition(".")[0] in modules:
                used.add(ast.unparse(node))
        elif isinstance(node, ast.Call):
            found |= {getattr(node.func, "id", None)} & IMPURE_BUILTINS
            found |= {getattr(node.func, "attr", None)} & IMPURE_METHODS
    pure = tuple(f"{name}." for name in (*PURE_MODULES, *PURE_NAMES))
    return found | {name for name in used if not f"{name}.".startswith(pure)}


@pytest.mark.parametrize(
    "file", sorted(Path(policy.__file__).parent.rglob("*.py")), ids=lambda file: file.name
)
def test_policy_uses_nothing_that_reaches_outside(file):
    assert impurities(file.read_text()) == set()


@pytest.mark.parametrize(
    "source",
    [
        "import os; os.environ['HOME']",
        "import time; time.monotonic()",
        "from subprocess import run",
        "from claude_box.text import tilde",
        "from pathlib import Path; Path('a').exists()",
        "open('a')",
    ],
)
def test_the_check_sees_each_kind_of_impurity(source):
    assert impurities(source)
