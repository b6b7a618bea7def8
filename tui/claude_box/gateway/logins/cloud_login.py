"""Asks a cloud's library, in a process of its own, to authorise each model request.

The libraries block, read `os.environ`, run programs and import modules late. Apart from the
supervisor they can do all that, and be killed. The process ends at any failure and the next
request starts another, which reads the login anew. So logging in again on the host mends a running
session, and so does an upgrade of the library, which is therefore not in the pinned copy of code.
"""

import asyncio
import contextlib
import hashlib
import importlib.util
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.errors import BoxError
from claude_box.gateway.http.targets import Url
from claude_box.gateway.providers.interface import ApiCall, Authorisation, Signer

ANSWER_TIME = 60.0
RESTART_PAUSE = 1.0
"""Seconds between starts, so that a box cannot have a credential process run in a tight loop."""

_SECRET_HEADERS = ("authorization", "x-amz-security-token")


class Library(NamedTuple):
    cloud: str
    """Its function in `libraries.py`."""
    package: str
    modules: tuple[str, ...]
    extra: str

    def find(self) -> list[Path]:
        """Return where its modules are, without importing them. Raises BoxError if one is not."""
        with contextlib.suppress(ModuleNotFoundError):
            specs = [importlib.util.find_spec(name) for name in self.modules]
            found = [Path(spec.origin) for spec in specs if spec and spec.origin]
            if len(found) == len(specs):
                return found
        raise BoxError(
            f"this login needs {self.package}, which comes with claude-box's {self.extra} extra",
            f"Run: pipx inject claude-box '{self.package}'",
            f"Or, without pipx: {sys.executable} -m pip install '{self.package}'",
        )


AWS = Library("aws", "botocore", ("botocore",), "bedrock")
GOOGLE = Library("google", "google-auth[requests]", ("google.auth", "requests"), "vertex")
AZURE = Library("azure", "azure-identity", ("azure.identity",), "foundry")


class Login(NamedTuple):
    """A login on the host, which a library finds and refreshes."""

    library: Library
    name: str
    """For messages: "the AWS profile dev"."""
    remedy: str
    """What to run when it has expired."""
    files: tuple[Path, ...]
    """What the library reads and obeys."""
    settings: Mapping[str, str] = {}
    scope: Callable[[Url], Mapping[str, str]] | None = None
    """What else a signature for this address needs."""
    commands: tuple[str, ...] = ()
    """The lines of shell that the library may run."""


class _Failed(Exception):
    """Holds the library's own words. They may quote a credential process, so no box sees them."""


class CloudLogin(Signer):
    def __init__(self, login: Login, environ: Mapping[str, str], authorities: bytes) -> None:
        self._login, self._environ = login, environ
        self._settings = {**login.settings, "authorities": authorities.decode()}
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._next_start = 0.0
        self._is_stale = False

    async def authorise(self, call: ApiCall) -> Authorisation:
        try:
            headers = await self._ask(call)
        except _Failed:
            raise BoxError(
                f"{self._login.name} has expired or cannot be used.",
                "`claude-box doctor` gives the reason.",
                self._login.remedy,
            ) from None
        secrets = (text for name, text in headers.items() if name.lower() in _SECRET_HEADERS)
        return Authorisation(
            [(name.encode(), text.encode()) for name, text in headers.items()],
            tuple(text.removeprefix("Bearer ").encode() for text in secrets),
        )

    async def check(self, url: Url) -> None:
        try:
            await self._ask(ApiCall(b"GET", url, [], b""))
        except _Failed as error:
            problem = f"{self._login.name} has expired or cannot be used: {error}"
            raise BoxError(problem, self._login.remedy) from None

    def was_refused(self) -> None:
        self._is_stale = True

    async def close(self) -> None:
        process, self._process = self._process, None
        if process and process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()

    async def _ask(self, call: ApiCall) -> dict[str, str]:
        question = _json_line(self._describe(call))
        async with self._turn:
            try:
                async with asyncio.timeout(ANSWER_TIME):
                    return await self._exchange(question)
            except BaseException as error:  # Even if cancelled: a late answer would be misread.
                await self.close()
                if isinstance(error, TimeoutError):
                    raise _Failed(f"no answer in {ANSWER_TIME:g} s") from None
                if isinstance(error, OSError | ValueError):
                    raise _Failed(f"{self._login.library.package} did not answer") from None
                raise

    async def _exchange(self, question: bytes) -> dict[str, str]:
        if self._is_stale or not self._process or self._process.returncode is not None:
            await self.close()
            self._process = await self._start()
            question = _json_line(self._settings) + question
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(question)
        answer = json.loads(await self._process.stdout.readline())
        if "error" in answer:
            raise _Failed(answer["error"])
        return dict(answer["headers"])

    async def _start(self) -> asyncio.subprocess.Process:
        await asyncio.sleep(self._next_start - time.monotonic())
        self._next_start, self._is_stale = time.monotonic() + RESTART_PAUSE, False
        program = Path(__file__).with_name("libraries.py")
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", program, self._login.library.cloud),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=self._environ,
            cwd="/",
            start_new_session=True,
        )

    def _describe(self, call: ApiCall) -> dict[str, object]:
        url, scope = call.url, self._login.scope
        # A proxy may rewrite the other headers, and AWS does not need them signed.
        signed = (pair for pair in call.headers if pair[0].lower().startswith(b"x-amz"))
        return {
            "method": call.method.decode(),
            "url": url.text,
            "headers": {name.decode(): text.decode("latin-1") for name, text in signed},
            "body_sha256": hashlib.sha256(call.body).hexdigest(),
            **(scope(url) if scope else {}),
        }


def _json_line(document: object) -> bytes:
    return json.dumps(document).encode() + b"\n"
