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
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def ca_file(network: Network, environ: Mapping[str, str]) -> Path | None:
    inherited = environ.get(INHERITED, "")
    return network.ca_file or (Path(inherited).absolute() if os.path.isfile(inherited) else None)


class Trust:
    """The authorities that a session trusts. The company's are read before a box can write."""

    def __init__(self, network: Network, environ: Mapping[str, str]) -> None:
        self.file = ca_file(network, environ)
        self.notes: tuple[str, ...] = ()
        named = (environ.get(name, "") for name in ("SSL_CERT_FILE", "NIX_SSL_CERT_FILE"))
        self._usual = (*named, *_SYSTEM_BUNDLES)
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
        return self._system() + self.extra

    def _system(self) -> bytes:
        usual = [path for path in self._usual if os.path.isfile(path) and os.access(path, os.R_OK)]
        return _certificates(Path(usual[0])) if usual else b""

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        # Python 3.13 turns this on. It refuses many company CAs that Node and curl accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # A Python that was built elsewhere, as uv's are, may look for them in the wrong place.
        if not context.cert_store_stats()["x509"] and (system := self._system()):
            context.load_verify_locations(cadata=system.decode())
        if self.extra:
            context.load_verify_locations(cadata=self.extra.decode())
        return context


def split_certificates(bundle: bytes) -> list[bytes]:
    return _CERTIFICATE.findall(bundle)


def _certificates(path: Path) -> bytes:
    """The file's certificates, without anything else in it, such as a private key."""
    return b"".join(block + b"\n" for block in split_certificates(path.read_bytes()))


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
