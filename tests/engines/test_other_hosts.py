"""bubblewrap on hosts that the build machines are not: cgroup v2, an old kernel, another CPU."""

import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from claude_box.engines import cgroups, namespaces
from claude_box.engines.bubblewrap import Bubblewrap
from claude_box.engines.cgroups import Limiter
from claude_box.engines.interface import BoxSpec, Stdio
from claude_box.host import systemd
from claude_box.policy.plan import Limits

LIMITS = Limits(memory=1000, pids=50)


@pytest.fixture
def scope(tmp_path, monkeypatch):
    """A made-up cgroup v2 tree, in which every process is in a scope with the limits."""
    files = {"cgroup.controllers": "", "memory.max": "1000", "pids.max": "50"}
    for name, content in {**files, "memory.swap.max": "0"}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_cgroup", lambda pid, version_1: None if version_1 else tmp_path)
    return tmp_path


@pytest.mark.parametrize("is_new", [False, True])
def test_systemd_neither_records_nor_expands_the_command(scope, monkeypatch, is_new):
    (scope / "systemd-run").write_bytes(b"\0expand-environment\0" if is_new else b"\0quiet\0")
    (scope / "systemd-run").chmod(0o755)
    monkeypatch.setenv("PATH", str(scope))
    monkeypatch.setattr(systemd, "find_manager", lambda untrusted: systemd.Manager(scope, ()))
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    with contextlib.closing(Limiter("shop", LIMITS)) as limiter:
        words = set(limiter.prefix(()))
    assert {"--user", "--description=claude-box", "MemoryMax=1000", "TasksMax=50"} <= words
    assert ("--expand-environment=no" in words) == ("OOMPolicy=continue" in words) == is_new


def test_a_limit_that_the_scope_lacks_is_named(scope):
    def lacking():
        return [each.name for each in Limiter("shop", LIMITS).impose([os.getpid()])]

    assert lacking() == []
    (scope / "memory.swap.max").unlink()
    assert lacking() == ["swap-limit"]
    (scope / "memory.max").write_text("max")
    assert lacking() == ["memory-limit"]


def test_what_is_foreseen_is_what_a_box_then_lacks(scope, monkeypatch):
    monkeypatch.setattr(systemd, "find_manager", lambda untrusted: None)
    assert cgroups.foreseen(LIMITS, ()) == ()
    (scope / "memory.max").write_text("max")
    (lacking,) = cgroups.foreseen(LIMITS, ())
    assert Limiter("shop", LIMITS).impose([os.getpid()]) == (lacking,)
    assert cgroups.foreseen(Limits(memory=None, pids=50), ()) == ()


def test_only_a_kill_since_the_box_was_made_is_its_own(scope):
    events = scope / "memory.events"
    events.write_text("oom 5\noom_kill 2\noom_group_kill 0\n")
    limiter = Limiter("shop", LIMITS)
    limiter.impose([os.getpid()])
    assert not limiter.out_of_memory
    events.write_text("oom 6\noom_kill 3\noom_group_kill 0\n")
    limiter.close()
    events.unlink()
    assert limiter.out_of_memory


def test_exec_runs_and_says_so_when_it_may_not_enter_the_cgroup(scope, monkeypatch):
    def refuse(path, content):
        raise PermissionError

    async def said(box):
        with open(os.memfd_create("output")) as output:
            process = await box.spawn(("echo", "ran"), Stdio(*(output.fileno(),) * 3))
            await process.wait()
            output.seek(0)
            return output.read()

    spec = BoxSpec("shop", scope, "/home/me", "/", (), ("true",), {}, (), LIMITS, ())
    monkeypatch.setattr(Limiter, "prefix", lambda self, untrusted: [])
    with contextlib.closing(Bubblewrap().start(spec, Stdio(0, 1, 2))) as box:
        assert asyncio.run(said(box)) == "ran\n"
        monkeypatch.setattr(Path, "write_bytes", refuse)
        warning, output = asyncio.run(said(box)).splitlines()
    assert ("no memory or pids limit" in warning, output) == (True, "ran")


def test_an_old_kernel_and_an_unknown_cpu_are_named(monkeypatch):
    assert Bubblewrap().shortfalls == ()
    monkeypatch.setattr(namespaces, "_MOUNT_SETATTR", 9999)
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "", "", "", "riscv64")))
    assert [each.name for each in Bubblewrap().shortfalls] == ["call-filter", "lasting-guards"]
