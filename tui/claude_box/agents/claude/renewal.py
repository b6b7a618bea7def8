"""Keeps a login's access token valid for as long as a session runs."""

import asyncio
import contextlib
import subprocess
import time
from collections.abc import Mapping

from claude_box.agents.claude.credentials import NoCredential
from claude_box.agents.claude.login import RENEW_AHEAD, Login, read_login
from claude_box.folders import Folders
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.session import login_box
from claude_box.tasks import start_background

RETRY_AFTER = 30.0
LONGEST_SLEEP = 60.0
"""Timers stop while the machine sleeps but tokens still expire, so the login is checked often."""

_POLL = 0.05
_LOG_IN = "Run `claude-box login`."


class Renewal:
    def __init__(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> None:
        self._plan = plan
        self._folders = folders
        self._environ = environ
        self._emit: Emit | None = None
        self._timer: asyncio.Task[None] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._tried: Login | None = None
        self._began = 0.0
        self._warned = False

    async def start(self, emit: Emit) -> None:
        """Renew on a timer if the box holds the token. The broker calls `current` instead."""
        self._emit = emit
        if self._plan.auth is not Auth.INSIDE:
            return
        await self._renew_if_due()
        self._share()
        self._timer = start_background(self._keep_renewing())

    async def current(self) -> Login:
        """Return a valid login. It is read each time, since any session may have refreshed it."""
        await self._renew_if_due()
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
                self._share()
                if not login.is_due:
                    pause = min(login.seconds_left - RENEW_AHEAD, LONGEST_SLEEP)
            await asyncio.sleep(pause)

    async def _renew_if_due(self) -> None:
        self._begin_if_due()
        while self._is_refreshing():
            await asyncio.sleep(_POLL)

    def _share(self) -> None:
        # Whoever has the lock shares the token before giving it up.
        with contextlib.suppress(BlockingIOError), login_box.locked(self._folders, wait=False):
            login_box.share_access_token(self._folders)

    def _is_refreshing(self) -> bool:
        running = self._process is not None and self._process.poll() is None
        return running and time.monotonic() < self._began + login_box.REFRESH_TIMEOUT

    def _begin_if_due(self) -> None:
        login = read_login(self._folders)
        if login is None or not login.is_due:
            return
        idle = self._process is None or self._process.poll() is not None
        if idle and (login != self._tried or time.monotonic() >= self._began + RETRY_AFTER):
            self._process, self._tried, self._began = self._refresh(), login, time.monotonic()

    def _refresh(self) -> subprocess.Popen[bytes]:
        mounted = untrusted_folders(self._plan.mounts)
        return login_box.start_login_box(
            login_box.REFRESH, self._plan, self._folders, self._environ, mounted
        )

    def _report(self, *, failing: bool) -> None:
        if failing and not self._warned and self._emit:
            reason = f"the login could not be renewed. {_LOG_IN}"
            self._emit(Event(Kind.ALERT, rule="login-not-renewed", reason=reason))
        self._warned = failing
