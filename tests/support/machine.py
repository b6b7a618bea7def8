"""A scratch account that runs the installed `claude-box` as a user would."""

import contextlib
import functools
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import quick

ORDINARY_USER = "boxtest"
"""The account for unprivileged runs when the tests themselves run as root."""

_NEEDS_ACCOUNT = f"needs an account, {ORDINARY_USER}, that can read this checkout and its Python"

CLAUDE_BOX = Path(sys.executable).with_name("claude-box")


@functools.cache
def bundled_claude():
    import importlib.util

    return Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled/claude"


class Machine:
    def __init__(self, user=None):
        """`user` is an account's name, or None for whoever runs the tests."""
        account = pwd.getpwnam(user) if user else pwd.getpwuid(os.getuid())
        self.user, self.uid, self.gid = account.pw_name, account.pw_uid, account.pw_gid
        self.as_user = {}
        if self.uid != os.getuid():
            groups = os.getgrouplist(self.user, self.gid)
            self.as_user = {"user": self.uid, "group": self.gid, "extra_groups": groups}
        self.root = Path(tempfile.mkdtemp(prefix="box-", dir="/var/tmp"))
        self.home = self.root / "home"
        self.home.mkdir()
        # First on PATH, so that no other Claude Code on this machine is ever run.
        (self.root / "bin").mkdir()
        (self.root / "bin/claude").symlink_to(bundled_claude())
        quick.replace_engines(self.root / "bin")
        self.own(self.root)
        self.program = [str(CLAUDE_BOX)]
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.root}/bin:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "DOCKER_HOST": f"unix://{self.root}/docker.sock",  # Never this machine's own.
        }
        self._children = []

    @property
    def state(self):
        return self.home / ".local/state/claude-box"

    def own(self, path):
        """Give a tree to the account."""
        for each in (path, *(path.rglob("*") if path.is_dir() else ())):
            os.lchown(each, self.uid, self.gid)

    def folder(self, name, files=None):
        """A folder in the home, with these files."""
        folder = self.home / name
        for each in (*reversed(folder.parents), folder):
            if not each.exists():
                each.mkdir()
                self.own(each)
        for path, content in (files or {}).items():
            self.write(folder / path, content)
        return folder

    def write(self, path, content):
        path = self.home / path
        self.folder(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.own(path)
        return path

    def options(self, env=None, cwd=None, **more):
        """Keywords for `subprocess`. A variable that is None in `env` is unset."""
        merged = {**self.env, **(env or {})}
        env = {name: str(value) for name, value in merged.items() if value is not None}
        return {"env": env, "cwd": cwd or self.home, **self.as_user, **more}

    def run(self, *args, **options):
        return self._finish([*self.program, *map(str, args)], **options)

    def shell(self, script, check=True, **options):
        """Run a script on the host, as the account."""
        done = self._finish(["/bin/bash", "-ec", script], **options)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def spawn(self, *args, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = self.options(**{**pipes, "text": True, **options})
        self._children.append(subprocess.Popen([*self.program, *map(str, args)], **options))
        return self._children[-1]

    def sessions(self):
        """As `ls --json` gives them, newest first."""
        return json.loads(self.run("ls", "--json").stdout)

    def events(self, session=None):
        logs = self.state.glob(f"sessions/{session or '*'}/events.jsonl")
        newest = max(logs, key=lambda log: log.read_text().partition("\n")[0])
        lines = newest.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def close(self):
        from claude_box.store.folder_lock import is_locked

        for child in self._children:
            child.kill()
            child.wait()
        for record in self.state.glob("sessions/*/session.json"):
            with contextlib.suppress(ProcessLookupError, ValueError, KeyError):
                if is_locked(record.parent):
                    os.kill(json.loads(record.read_text())["pid"], signal.SIGKILL)
        quick.check_engines_unused(self.root / "bin")
        shutil.rmtree(self.root, ignore_errors=True)

    def _finish(self, command, **options):
        if options.get("input") is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        defaults = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(command, **self.options(**{**defaults, **options}))


@functools.cache
def _cannot_run_as(user):
    try:
        entry = pwd.getpwnam(user)
        subprocess.run(
            [sys.executable, "-Ic", "import claude_box"],
            user=entry.pw_uid,
            group=entry.pw_gid,
            extra_groups=[],
            env={},
            cwd="/",
            check=True,
            capture_output=True,
        )
    except (KeyError, OSError, subprocess.CalledProcessError):
        return _NEEDS_ACCOUNT
    return None


def account(kind):
    """The `Machine` argument for "root" or "user". Skips the test if it cannot be had here."""
    if os.getuid() != 0:
        return None if kind == "user" else pytest.skip("needs root")
    if kind == "user" and (reason := _cannot_run_as(ORDINARY_USER)):
        pytest.skip(reason)
    return ORDINARY_USER if kind == "user" else None


def pytest_unconfigure(config):
    """Ends the run with one line on how to run the tests that lacked the account."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", ()) if reporter else ()
    if count := sum(_NEEDS_ACCOUNT in str(report.longrepr) for report in skipped):
        reporter.write_line(
            f"{count} tests need an ordinary account. To run them: useradd --create-home "
            f"{ORDINARY_USER}, and let it read {config.rootpath} and {sys.base_prefix}",
            yellow=True,
        )


@pytest.fixture(params=["root", "user"])
def machine(request):
    with contextlib.closing(Machine(account(request.param))) as machine:
        yield machine


@pytest.fixture
def one_machine():
    """For a test that does not depend on who runs it."""
    with contextlib.closing(Machine()) as machine:
        yield machine
