"""Verdicts on tool calls, path resolution and taint, as pure functions."""

import os

from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.calls import Call, judge
from claude_box.policy.plan import Policy
from claude_box.policy.profile import Access, Label
from claude_box.policy.roots import Roots, resolve
from claude_box.policy.taint import MAX_SOURCES, Taint, floor, tainted
from claude_box.policy.tools import tool_verdict
from claude_box.policy.verdict import Verdict

PLANNED = {"/workspace/key": Access.HIDE, "/workspace/db": Access.READ, "/workspace": Access.WRITE}


def in_mounts(path):
    found = (access for root, access in PLANNED.items() if f"{path}/".startswith(f"{root}/"))
    return next(found, None), None, "mount"


ROOTS = Roots("/tmp/home", in_mounts, agent_scratch=("/tmp/home/.claude/plans",))
verdicts = st.sampled_from(Verdict)
policies = st.builds(
    Policy, verdicts, verdicts, verdicts, st.dictionaries(st.sampled_from(["*", "Write"]), verdicts)
)
taints = st.builds(Taint, st.sampled_from(Label), st.integers(0, 40).map(str))
names = st.sampled_from(["workspace", "key", "db", "etc", "a", "b", "..", ".", ""])
paths = st.lists(names, max_size=6).map(lambda parts: "/" + "/".join(parts))


def verdict(path, writes=False, policy=Policy(), can_ask=True):  # noqa: B008
    return judge(Call("Write", (path,), writes), policy, ROOTS, (), can_ask=can_ask).verdict


@given(policies, paths, st.booleans(), st.lists(taints), st.booleans())
def test_hook_never_allows_what_the_plan_denies(policy, path, writes, taint, can_ask):
    links = {"/workspace/a": "key", "/workspace/b": "/etc"}
    real = resolve("/workspace" + path, links.get)
    decision = judge(Call("Write", (real,), writes), policy, ROOTS, tuple(taint), can_ask=can_ask)
    access = in_mounts(real)[0]
    if access is Access.HIDE or (access is Access.READ and writes):
        assert decision.verdict is Verdict.DENY
    if access is None:
        assert decision.verdict.strictness >= policy.outside_roots.strictness
    if access is Access.WRITE and not policy.tools:
        assert decision.verdict is Verdict.ALLOW
    assert can_ask or decision.verdict is not Verdict.ASK


@given(paths, paths, paths)
def test_resolving_agrees_with_the_standard_library(tmp_path_factory, path, first, second):
    root = tmp_path_factory.mktemp("links") / "1/2/3"
    (root / "db").mkdir(parents=True)
    (root / "a").symlink_to(f".{first}")
    (root / "db/b").symlink_to(f"{root}{second}")
    found = resolve(f"{root}{path}", lambda at: os.readlink(at) if os.path.islink(at) else None)
    if found is not None:
        assert found == os.path.realpath(f"{root}{path}")


def test_path_with_no_one_meaning_is_denied():
    loop = {"/a": "/b", "/b": "/a"}
    for path in ("/a", "/proc/self/root/workspace/key", "/proc/1/task/1/cwd", "/x\0", "/x" * 3000):
        assert resolve(path, loop.get) is None
    assert verdict(None, policy=Policy(outside_roots=Verdict.ALLOW)) is Verdict.DENY


def test_scratch_and_system_are_roots_but_the_home_is_not():
    assert verdict("/tmp/x", True) is verdict("/usr/include/stdio.h") is Verdict.ALLOW
    assert verdict("/tmp/home/.claude/plans/a.md", True) is Verdict.ALLOW
    assert verdict("/usr/x", True) is verdict("/tmp/home/.bashrc", True) is Verdict.DENY
    asks = Policy(outside_roots=Verdict.ASK)
    assert verdict("/etc/x", policy=asks) is Verdict.ASK
    assert verdict("/etc/x", policy=asks, can_ask=False) is Verdict.DENY


def test_named_tool_beats_patterns_and_the_strictest_pattern_wins():
    rules = {"mcp__*": Verdict.ASK, "mcp__git__*": Verdict.DENY, "mcp__git__log": Verdict.ALLOW}
    tools = ("mcp__db__query", "mcp__git__push", "MCP__git__log")
    assert [tool_verdict(Policy(tools=rules), tool).verdict for tool in tools] == [*rules.values()]
    assert tool_verdict(Policy(tools=rules), "Bash") is None


@given(policies, st.lists(taints, max_size=60))
def test_taint_only_rises(policy, gained):
    taint = ()
    for each in gained:
        before, taint = taint, tainted(taint, each)
        assert taint[: len(before)] == before
        assert floor(policy, taint).strictness >= floor(policy, before).strictness
    assert floor(policy, taint) is floor(policy, gained)
    assert len(taint) <= MAX_SOURCES * len(Label)
