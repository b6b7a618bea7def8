"""Keeps a login's access token valid for as long as a session runs."""

import asyncio
import contextlib
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping

from claude_box.claude.credentials import NoCredential
from claude_box.claude.login import RENEW_AHEAD, Login, read_login
from claude_box.folders import Folders
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.session import login as login_box

RETRY_AFTER = 30.0
LONGEST_SLEEP = 60.0
"""A timer stands still while the machine is suspended, and a token's life does not."""

_LOG_IN = "Run `claude-box login`."


class Renewal:
    def __init__(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> None:
        self._plan = plan
        self._folders = folders
        self._environ = environ
        self._emit: Emit | None = None
        self._timer: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._next_try = 0.0
        self._warned = False

    def start(self, emit: Emit) -> None:
        """The broker asks for a token when it needs one. A box that holds its own cannot."""
        self._emit = emit
        if self._plan.auth is not Auth.INSIDE:
            return
        if self._should_refresh():
            self._refresh().wait()
        with login_box.locked(self._folders):
            login_box.share_access_token(self._folders)
        self._timer = asyncio.create_task(self._keep_renewing())

    async def current(self) -> Login:
        """Read afresh each time, since any session may have refreshed it."""
        async with self._turn:
            if self._should_refresh():
                process = self._refresh()
                while process.poll() is None:
                    await asyncio.sleep(0.05)
            login = read_login(self._folders)
        self._report(failing=login is None or login.is_due)
        if login is None:
            raise NoCredential("the login has ended", _LOG_IN)
        return login

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            await asyncio.wait([self._timer])

    async def _keep_renewing(self) -> None:
        while True:
            pause = RETRY_AFTER
            with contextlib.suppress(NoCredential, OSError):
                login = await self.current()
                if not login.is_due:
                    pause = min(login.seconds_left - RENEW_AHEAD, LONGEST_SLEEP)
            await asyncio.sleep(pause)

    def _should_refresh(self) -> bool:
        login = read_login(self._folders)
        return login is not None and login.is_due and time.monotonic() >= self._next_try

    def _refresh(self) -> subprocess.Popen[bytes]:
        self._next_try = time.monotonic() + RETRY_AFTER
        plan = login_box.login_plan(self._plan, login_box.REFRESH, terminal=False)
        mounted = (mount.host for mount in self._plan.mounts)
        path = login_box.trusted_path(self._environ.get("PATH", ""), mounted)
        with tempfile.TemporaryFile() as request:
            pickle.dump((plan, self._folders), request)
            request.seek(0)
            return subprocess.Popen(
                [sys.executable, "-P", "-m", login_box.__name__],
                stdin=request,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**self._environ, "PATH": path},
                cwd="/",
                start_new_session=True,
            )

    def _report(self, *, failing: bool) -> None:
        if failing and not self._warned and self._emit:
            reason = f"the login could not be renewed. {_LOG_IN}"
            self._emit(Event(Kind.ALERT, rule="login-not-renewed", reason=reason))
        self._warned = failing
