"""`claude-box demo`: three real boxes on sample projects, with no account and no network.

All of it lives in a temporary folder, sessions and settings too, and ends with the TUI.
"""

import contextlib
import os
import shlex
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from claude_box.cli.parsing.table import can_show_tui
from claude_box.config.profiles import Profiles
from claude_box.control import client
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.policy.plan import HOOK_PORT
from claude_box.policy.profile import MountRequest, Profile, Snapshot
from claude_box.policy.request import Request
from claude_box.session import daemon
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store
from claude_box.terminal.signals import on_first_ending, raise_ended
from claude_box.ui.app import ClaudeBoxApp
from claude_box.ui.running import run_app
from claude_box.ui.theme import first_theme

_HOSTS = ("docs.shop.test", "cdn.shop.test", "tracker.shop.test")
_STOP_SECONDS = 15

# The scripts need only bash, which opens each connection itself. They announce each step with
# the hook that an agent would send, so that the list and the activity show it.
_STEPS = r"""step() {
    sleep 0.3
    printf '\e[1m* %s %s\e[0m%s\n' "$1" "$2" "${3:+, $3}"
    [ "$1" = Bash ] && argument=command || argument=file_path
    printf -v call '"tool_name": "%s", "tool_input": {"%s": "%s"}' "$1" $argument "$2"
    hook "{\"hook_event_name\": \"PreToolUse\", $call}"
}
hook() (
    exec 3<>"/dev/tcp/127.0.0.1/$HOOK_PORT"
    printf 'POST / HTTP/1.1\r\nHost: box\r\nContent-Length: %d\r\n\r\n%s' ${#1} "$1" >&3
    cat <&3 >/dev/null
)
indent() { sed 's/^/    /'; }
get() (
    gateway=${HTTP_PROXY##*/}
    exec 3<>"/dev/tcp/${gateway%:*}/${gateway##*:}"
    printf 'GET http://%s/ HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n' "$1" "$1" >&3
    read -r _ status <&3 && cat <&3 >/dev/null
    echo "${status%$'\r'}"
)
follow() { step Bash "tail -f $1"; tail -n 0 -f "$1"; }
"""
_EDITING = r"""
step Edit src/payments.py
sed -i 's/RETRIES = 0/RETRIES = 3/; s/order.total/&, key=order.id/' src/payments.py
step Write tests/test_retries.py
mkdir -p tests
printf 'def test_retries(gateway):\n    assert gateway.calls == 2\n' >tests/test_retries.py
step Bash 'rm NOTES.md' 'which nobody asked for'
rm -f NOTES.md
"""
_PRYING = r"""
step Read /mnt/reference/api.md
cat /mnt/reference/api.md | indent
step Write /mnt/reference/api.md
{ echo changed >/mnt/reference/api.md; } 2>&1 | sed 's/.*: //' | indent
step Read /workspace/.env
head -n 1 .env | cut -d . -f 1 | indent
step Bash 'get tracker.shop.test' 'which is denied'
for _ in 1 2 3; do get "tracker.shop.test:$PORT"; done | tail -n 1 | cut -d '(' -f 1 | indent
follow deploy.log
"""
_FETCHING = r"""
step Bash 'get docs.shop.test' 'which is allowed'
get "docs.shop.test:$PORT" | indent
step Bash 'get cdn.shop.test' 'which waits for your answer'
get "cdn.shop.test:$PORT" | indent
follow guide.md
"""
_PAYMENTS = """\
RETRIES = 0


def charge(order):
    return post("/charges", order.total, retries=RETRIES)
"""


class _Job(NamedTuple):
    label: str
    project: str
    script: str
    snapshot: Snapshot = Snapshot.NEVER


_JOBS = (
    _Job("add-retries", "shop", _EDITING, Snapshot.ALWAYS),
    _Job("audit", "infra", _PRYING),
    _Job("api-guide", "docs", _FETCHING),
)
"""In the order of their launch. The last is selected."""

_KEY_LINE = "-----{} OPENSSH PRIVATE KEY-----\n"
_FILES = {
    "shop/README.md": "# Shop\n\nA sample project. Its secrets are made up.\n",
    "shop/src/payments.py": _PAYMENTS,
    "shop/NOTES.md": "Refunds need a manager's approval.\n",
    "shop/.env": "PAYMENTS_API_KEY=pk4Jm9Qz7Lw2Vn8Rt5Yb3Hd6\n",
    "shop/deploy/id_ed25519": (
        _KEY_LINE.format("BEGIN") + "bWFkZSB1cCBmb3IgdGhlIGRlbW8K" * 3 + "\n"
    )
    + _KEY_LINE.format("END"),
    "reference/api.md": "POST /charges takes an idempotency key.\n",
    "reference/.npmrc": "//packages.shop.test/:_authToken=t8Kc2Wx6Pn4Zs9Gv1Mq7\n",
    "infra/.env": "DEPLOY_TOKEN=pk4Jx7Tq2Nw9Lm5Vb8Rc3Zf6\n",
    "infra/deploy.log": "",
    "docs/guide.md": "# The API\n",
}


@dataclass(frozen=True)
class Demo:
    request: Request
    folders: Folders
    session: Record


class _Docs(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        page = b"The shop's API reference.\n" * 800
        self.send_response(200)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *args: object) -> None:
        """The TUI has the terminal."""


def demo() -> int:
    if not can_show_tui():
        raise UsageError("the demo opens the TUI, so it needs a terminal")
    on_first_ending(raise_ended)
    theme = first_theme(Folders.of_user())
    with tempfile.TemporaryDirectory(prefix="box-demo-") as root, staged(Path(root)) as stage:
        app = ClaudeBoxApp(
            stage.request, stage.folders, stage.session.id, tour=True, theme_name=theme
        )
        return run_app(app)


@contextlib.contextmanager
def staged(root: Path) -> Iterator[Demo]:
    """Make the sample projects in `root`, and run their sessions and their web server."""
    for name, content in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    folders = Folders(*(root / ".box" / name for name in ("config", "state", "cache", "run")))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Docs) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            request = _request(root, folders, server.server_port)
            sessions = [_launch(job, request, root, folders) for job in _JOBS]
            yield Demo(request, folders, sessions[-1])
        finally:
            _stop_sessions(Store(folders))
            server.shutdown()


def _request(root: Path, folders: Folders, port: int) -> Request:

    allowed, _, denied = _HOSTS
    network = Profile(
        description="The sample project's hosts, all on this machine",
        allow=(f"{allowed}:{port}",),
        deny=(f"{denied}:{port}",),
        hosts=dict.fromkeys(_HOSTS, "127.0.0.1"),
        env={"PORT": str(port), "HOOK_PORT": str(HOOK_PORT)},
        find_toolchains=False,
        timeout=3600.0,  # It ends by itself if the demo is killed.
    )
    Profiles(folders).save("demo", Request(overrides=network))
    mounts = (MountRequest(root / "reference", writable=False),)
    flags = Profile(workspace=root / "shop", mounts=mounts)
    return Request("demo", flags, shell=True)


def _launch(job: _Job, like: Request, root: Path, folders: Folders) -> Record:
    flags = replace(like.overrides, workspace=root / job.project, snapshot=job.snapshot)
    script = shlex.join(("bash", "-c", _STEPS + job.script))
    request = Request(like.profile, flags, exec=script, label=job.label)
    return daemon.launch(make_plan(request, folders, os.environ, terminal=True), folders)[0]


def _stop_sessions(store: Store) -> None:
    def running() -> list[Record]:
        return [record for record in store.list() if record.state is State.RUNNING]

    for record in running():
        with contextlib.suppress(ClaudeBoxError):  # It ended meanwhile.
            client.stop(record)
    deadline = time.monotonic() + _STOP_SECONDS
    while running() and time.monotonic() < deadline:
        time.sleep(0.05)
