"""Keeps a login's access token valid for as long as a session runs."""

import asyncio
import contextlib
import subprocess
import time

from claude_box.agents.claude.login import RENEW_AHEAD, AccessToken, ClaudeLogin
from claude_box.agents.errors import NoCredential
from claude_box.agents.interface import REFRESH_TIMEOUT, StartRefresh
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.tasks import start_background

RETRY_AFTER = 30.0
LONGEST_SLEEP = 60.0
"""Timers stop while the machine sleeps but tokens still expire, so the login is checked often."""

_POLL = 0.05
_LOG_IN = "Run `claude-box login`."


class Renewal:
    def __init__(
        self, plan: Plan, login: ClaudeLogin, emit: Emit, start_refresh: StartRefresh
    ) -> None:
        self._plan, self._login = plan, login
        self._emit, self._start_refresh = emit, start_refresh
        self._timer: asyncio.Task[None] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._tried: AccessToken | None = None
        self._began = 0.0
        self._warned = False

    async def start(self) -> None:
        """Renew on a timer if the box holds the token. The broker calls `current` instead."""
        if self._plan.auth is not Auth.INSIDE:
            return
        await self._renew_if_due()
        self._share()
        self._timer = start_background(self._keep_renewing())

    async def current(self) -> AccessToken:
        """Return a valid login. It is read each time, since any session may have refreshed it."""
        await self._renew_if_due()
        login = self._login.read()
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
        # If a login box has the lock, it will share the token itself when it ends.
        with contextlib.suppress(BlockingIOError), self._login.locked(wait=False):
            self._login.share_access_token()

    def _is_refreshing(self) -> bool:
        running = self._process is not None and self._process.poll() is None
        return running and time.monotonic() < self._began + REFRESH_TIMEOUT

    def _begin_if_due(self) -> None:
        login = self._login.read()
        if login is None or not login.is_due:
            return
        idle = self._process is None or self._process.poll() is not None
        if idle and (login != self._tried or time.monotonic() >= self._began + RETRY_AFTER):
            self._process = self._start_refresh()
            self._tried, self._began = login, time.monotonic()

    def _report(self, *, failing: bool) -> None:
        if failing and not self._warned:
            reason = f"the login could not be renewed. {_LOG_IN}"
            self._emit(Event(Kind.ALERT, rule="login-not-renewed", reason=reason))
        self._warned = failing
