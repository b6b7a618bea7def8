"""What the user can do about each rule that refuses a connection."""

import shlex

from claude_box.policy.hosts import METHODS, HostRule
from claude_box.policy.plan import BROKER_PORT
from claude_box.policy.url_paths import read_path

_ALLOW = "The user can allow it, outside the box: claude-box allow {session} {target}"
_REMEDIES = {
    "denylist": "Only a session that is started without that deny rule can reach it.",
    "local-address": "The user can start a session with --host-port {port}, or with "
    "--add-host NAME:IP --allow NAME:{port}.",
    "api-tunnel": f"Use the broker at http://127.0.0.1:{BROKER_PORT} (for Claude, "
    "ANTHROPIC_BASE_URL), or ask the user to start with --auth inside.",
    "log-unwritable": "The user can free space in claude-box's state folder.",
    "malformed": "No rule would let it through.",
    "ambiguous-request": "Send the method and the path in their plain form.",
    "host-header": "Send the request to the host that its Host header names.",
    "certificate-refused": "Make the program trust the authorities in $SSL_CERT_FILE.",
    "needs-http2": "Use HTTP/1.1, or ask the user for a session that does not inspect this host.",
    "not-http": "The user can start a session with no injection or request rule for that port.",
    "no-authority": "The user can start a session with that rule, or with --ask.",
    "github": "The user can do that outside the box.",
    "dns-type": "Name the server itself, as in mongodb:// in place of mongodb+srv://.",
}


def remedy(
    rule: str,
    host: str,
    port: int | None,
    session: str = "SESSION",
    method: str | None = None,
    path: str | None = None,
) -> str:
    """With the `path` of an inspected request, it does not propose opening the whole host."""
    methods = (method,) if path and method in METHODS else ()
    pattern = read_path(path).as_pattern if path else None
    target = shlex.quote(str(HostRule(host, port or None, methods=methods, path=pattern)))
    return _REMEDIES.get(rule, _ALLOW).format(target=target, port=port, session=session)
