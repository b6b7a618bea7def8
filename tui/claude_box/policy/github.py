"""A repository on GitHub: how a remote's URL names it, and which hosts serve it."""

import re
from typing import NamedTuple

from claude_box.policy.hosts import HostRule, join_host_port, split_host_port
from claude_box.policy.injection import HTTPS_PORT

GITHUB = "github.com"
ORIGIN = "--github"
"""Marks the allow rules that the flag adds."""
AGREE = "claude-box project github"

_ALIASES = {"ssh.github.com": GITHUB, "www.github.com": GITHUB}
_REMOTE = (
    r"(?a)(?P<prefix>(?P<scheme>https?|ssh|git|git\+ssh)://(?:[^/]*@)?(?P<host>[^/@]+)/"
    r"|(?:[\w.-]+@)?(?P<ssh_host>[\w.-]+):/?)"
    r"(?P<owner>\w[\w-]{0,99})/(?P<name>(?!\.+(?:git)?/?$)[\w.-]{1,100}?)(?:\.git)?/?"
)


class Repository(NamedTuple):
    host: str
    owner: str
    name: str
    port: int = HTTPS_PORT

    def __str__(self) -> str:
        return f"{self.authority}/{self.owner}/{self.name}"

    @property
    def authority(self) -> str:
        return join_host_port(self.host, self.port).removesuffix(f":{HTTPS_PORT}")

    @property
    def is_self_hosted(self) -> bool:
        """It is on an Enterprise Server, whose API is below `/api` and has no host of its own."""
        return self.host != GITHUB and not self.host.endswith(".ghe.com")

    @property
    def api_host(self) -> str:
        return self.host if self.is_self_hosted else f"api.{self.host}"

    @property
    def rest_path(self) -> str:
        return "/api/v3" if self.is_self_hosted else ""

    @property
    def graphql_path(self) -> str:
        return "/api/graphql" if self.is_self_hosted else "/graphql"

    @property
    def token_variables(self) -> tuple[str, str]:
        """Where gh looks for this host's token, in order."""
        infix = "_ENTERPRISE" if self.is_self_hosted else ""
        return f"GH{infix}_TOKEN", f"GITHUB{infix}_TOKEN"

    @property
    def login_rules(self) -> tuple[HostRule, ...]:
        """The hosts that get the token."""
        return self._rules(self.host, self.api_host)

    @property
    def storage_rules(self) -> tuple[HostRule, ...]:
        """The hosts to which an LFS batch sends git-lfs, with a signature for each object."""
        if self.host != GITHUB:
            return self._rules(f"media.{self.host}")
        return self._rules(
            "lfs.github.com", "github-cloud.githubusercontent.com", "github-cloud.s3.amazonaws.com"
        )

    def is_named(self, owner: object, name: object) -> bool:
        """GitHub ignores the case of ASCII letters."""
        if not (isinstance(owner, str) and isinstance(name, str) and (owner + name).isascii()):
            return False
        return (owner.lower(), name.lower()) == (self.owner.lower(), self.name.lower())

    def is_same(self, other: "Repository") -> bool:
        return self.authority == other.authority and self.is_named(other.owner, other.name)

    def _rules(self, *hosts: str) -> tuple[HostRule, ...]:
        return tuple(HostRule(host, self.port, origin=ORIGIN) for host in dict.fromkeys(hosts))


class Remote(NamedTuple):
    repository: Repository
    prefix: str
    """The URL up to the owner, with no login if it is a web address."""


def parse_remote(url: str) -> Remote | None:
    """Read an https, ssh or scp-like URL that ends in `OWNER/NAME`."""
    if not (match := re.fullmatch(_REMOTE, url)):
        return None
    try:
        host, port = split_host_port(match["host"] or match["ssh_host"])
    except ValueError:
        return None
    port = port if port and match["scheme"] == "https" else HTTPS_PORT
    repository = Repository(_ALIASES.get(host, host), match["owner"], match["name"], port)
    is_web = match["scheme"] in ("http", "https")
    return Remote(
        repository, f"{match['scheme']}://{match['host']}/" if is_web else match["prefix"]
    )
