"""A company's certificate authorities: trusted by the broker, and handed to the box."""

import os
import re
import ssl
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.policy.plan import Network
from claude_box.text import tilde

INHERITED = "NODE_EXTRA_CA_CERTS"
"""Claude Code itself reads this variable, so a host where it works needs no setting."""

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def ca_file(network: Network, environ: Mapping[str, str]) -> Path | None:
    inherited = environ.get(INHERITED, "")
    return network.ca_file or (Path(inherited).absolute() if os.path.isfile(inherited) else None)


class Trust:
    """The file is read once, at launch, so that nothing a box writes later can change it."""

    def __init__(self, network: Network, environ: Mapping[str, str]) -> None:
        self.file = ca_file(network, environ)
        self.notes: tuple[str, ...] = ()
        self._usual = (environ.get("SSL_CERT_FILE", ""), *_SYSTEM_BUNDLES)
        try:
            self.extra = _read_extra(self.file) if self.file else b""
        except BoxError as error:
            if network.ca_file:
                raise
            self.file, self.extra = None, b""  # Node, too, warns and goes on.
            self.notes = (f"{INHERITED} is not used: {error.lines[0]}",)

    @property
    def bundle(self) -> bytes:
        """The host's authorities and the company's: most tools take one file for all."""
        usual = [path for path in self._usual if os.path.isfile(path) and os.access(path, os.R_OK)]
        return (_certificates(Path(usual[0])) if usual else b"") + self.extra

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        # Python 3.13 turns this on. It refuses many company CAs that Node and curl accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.extra:
            context.load_verify_locations(cadata=self.extra.decode())
        return context


def _certificates(path: Path) -> bytes:
    """Nothing else in the file, such as a private key, goes any further."""
    return b"".join(block + b"\n" for block in _CERTIFICATE.findall(path.read_bytes()))


def _read_extra(path: Path) -> bytes:
    try:
        certificates = _certificates(path)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates.decode())
    except (ssl.SSLError, ValueError):
        raise BoxError(
            f"{tilde(path)} holds no valid certificate",
            "A CA file is in PEM format: -----BEGIN CERTIFICATE-----",
        ) from None
    except OSError as error:
        raise BoxError(f"cannot read the CA file {tilde(path)}: {error.strerror}") from None
    return certificates
