"""What a session needs in order to inspect requests, and how its box comes to trust that."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from claude_box.gateway.certificates import Trust, split_certificates
from claude_box.gateway.grant import trusting
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import TOOLS, File, Grant
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode

if TYPE_CHECKING:
    from claude_box.gateway.inspection.authority import Authority
    from claude_box.gateway.inspection.credentials import Secret

_JAVA_STORE = f"{TOOLS}/ca-bundle.p12"


class Inspection(NamedTuple):
    """The default is that of a session which ends no TLS."""

    authority: "Authority | None" = None
    grants: tuple[Grant, ...] = ()
    """Their credentials and policies apply."""
    trust: Grant = Grant("session-authority")
    """Makes the box trust the authority."""
    secrets: "tuple[Secret, ...]" = ()

    def with_secrets(self) -> "Inspection":
        """Read the values, which may run the user's commands. Raises ClaudeBoxError."""
        if not (credentials := [each for grant in self.grants for each in grant.credentials]):
            return self
        from claude_box.gateway.inspection.credentials import read_secrets

        return self._replace(secrets=read_secrets(credentials))

    def can_end_tls(self, rule: HostRule) -> bool:
        return self.authority is not None and self.authority.covers(rule)


def credentialed(grants: Sequence[Grant]) -> tuple[HostRule, ...]:
    """List the hosts that get a credential, or whose requests a policy judges."""
    return (
        *(rule for grant in grants for each in grant.credentials for rule in each.hosts),
        *(rule for grant in grants for each in grant.policies for rule in each.hosts),
    )


def inspected(network: Network, grants: Sequence[Grant]) -> tuple[HostRule, ...]:
    narrow = (rule for rule in (*network.allow, *network.deny) if rule.is_narrow)
    return (*credentialed(grants), *narrow)


def set_up(
    session: str, network: Network, grants: Sequence[Grant], environ: Mapping[str, str]
) -> Inspection:
    """Make the session's authority, if it may need one.

    A session that asks may: any host can be allowed for reading only, and by then the program
    that waits has loaded the authorities it trusts.
    """
    hosts, asks = inspected(network, grants), network.mode is NetworkMode.ASK
    if not (hosts or asks):
        return Inspection()
    from claude_box.gateway.inspection.authority import Authority, java_trust_store

    authority = Authority(session, None if asks else hosts)
    bundle = Trust(network, environ).bundle + authority.pem
    file, env = trusting(bundle)
    files = [file]
    if hosts:  # Java announces this variable at every start, so it is not set on the off chance.
        files.append(File(_JAVA_STORE, java_trust_store(split_certificates(bundle))))
        env["JAVA_TOOL_OPTIONS"] = f"-Djavax.net.ssl.trustStore={_JAVA_STORE}"
    return Inspection(authority, tuple(grants), Grant("session-authority", "", tuple(files), env))
