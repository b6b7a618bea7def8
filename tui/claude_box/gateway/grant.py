"""What a box needs in order to find its gateway, and what the user is told of it."""

from collections.abc import Mapping
from pathlib import Path

from claude_box.errors import UsageError
from claude_box.gateway.certificates import INHERITED, Trust
from claude_box.gateway.net.parent_proxy import read_proxy_settings
from claude_box.policy.layout import TOOLS, File, Grant
from claude_box.policy.plan import BROKER_PORT, HOOK_PORT, PROXY_PORT, Network
from claude_box.text import tilde

PROXY_URL = f"http://127.0.0.1:{PROXY_PORT}"

_NODE_FETCH = f"{TOOLS}/node_fetch.cjs"
_CA_BUNDLE = f"{TOOLS}/ca-bundle.pem"
_PROXY_VARIABLES = {
    "HTTP_PROXY": PROXY_URL,
    "HTTPS_PROXY": PROXY_URL,
    # The port speaks SOCKS5 too, but httpx and others fail at the mere sight of a socks5 URL.
    "ALL_PROXY": PROXY_URL,
    "NO_PROXY": "localhost,127.0.0.1,0.0.0.0,::1",
}
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
)


def ports(network: Network) -> tuple[int, ...]:
    """Return the gateway's ports on the box's loopback. Raises UsageError if two clash."""
    for port in (*network.host_ports, *network.publish):
        if port in (PROXY_PORT, BROKER_PORT, HOOK_PORT):
            raise UsageError(f"port {port} is claude-box's own in a box", "Forward another port.")
        if port in network.host_ports and port in network.publish:
            raise UsageError(
                f"port {port} would be forwarded in a circle",
                "Give it to --host-port or to --publish, not to both.",
            )
    return (PROXY_PORT, BROKER_PORT, *dict.fromkeys(network.host_ports))


def grant(network: Network, environ: Mapping[str, str]) -> Grant:
    """Raises BoxError for a parent proxy or a CA file that cannot be used."""
    env = {
        **_PROXY_VARIABLES,
        **{name.lower(): value for name, value in _PROXY_VARIABLES.items()},
        "NODE_USE_ENV_PROXY": "1",
        "NODE_OPTIONS": node_options(),
    }
    placements = [File(_NODE_FETCH, Path(__file__).with_name("node_fetch.cjs").read_bytes())]
    summary = [f"host port {port}" for port in network.host_ports]
    summary += [f"port {port} published on 127.0.0.1" for port in network.publish]
    briefing = [f"localhost:{port} leads to that port on the host." for port in network.host_ports]
    briefing += [f"The user can open a server on localhost:{port}." for port in network.publish]
    if proxy := read_proxy_settings(environ).for_tunnels:
        summary.append(f"through the proxy at {proxy}")
    trust = Trust(network, environ)
    if trust.file:
        bundle, variables = trusting(trust.bundle)
        placements.append(bundle)
        env |= variables
        summary.append(f"CA certificates from {tilde(trust.file)}")
    return Grant(
        "network",
        ", ".join(summary),
        tuple(placements),
        env,
        briefing=" ".join(briefing),
        notes=trust.notes,
    )


def trusting(bundle: bytes) -> tuple[File, dict[str, str]]:
    """Return the file and the variables by which a box's programs trust these authorities."""
    return File(_CA_BUNDLE, bundle), dict.fromkeys(_CA_VARIABLES, _CA_BUNDLE)


def is_followed(variable: str) -> bool:
    """Tell whether the gateway obeys this variable, whose host value is useless in a box."""
    return variable.upper() in (*_PROXY_VARIABLES, INHERITED)


def node_options(users: str = "") -> str:
    return f"--require={_NODE_FETCH} {users}".rstrip()
