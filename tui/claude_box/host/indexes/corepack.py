"""The registry from which corepack downloads pnpm and yarn. It does not read npm's setting."""

from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_CHOICES = r"COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS|DEFAULT_TO_LATEST)"
_LOGINS = r"COREPACK_NPM_(TOKEN|USERNAME|PASSWORD)"


def _ask(host: TrustedHost, logins: bool) -> Setup:
    env = host.variables(f"{_CHOICES}|{_LOGINS}")
    bare = {name: without_logins(value) for name, value in host.variables(_CHOICES).items()}
    urls = list(filter(is_web, bare.values()))
    return Setup(urls, urls, env=env if logins else bare, has_login=env != bare)


COREPACK = Tool("corepack", "corepack", f"{_CHOICES}|{_LOGINS}", lambda host: [], "", _ask)
