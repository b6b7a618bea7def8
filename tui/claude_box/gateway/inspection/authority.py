"""A session's certificate authority. Its key exists only in the supervisor's memory."""

import datetime
import functools
import ipaddress
import os
import ssl
import warnings
from collections.abc import Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from claude_box.policy.hosts import HostRule, is_address

_LIFETIME = datetime.timedelta(days=397)
_CLOCK_SKEW = datetime.timedelta(days=1)
_CACHED_HOSTS = 256
_KEY_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


class Authority:
    def __init__(self, session: str, hosts: Sequence[HostRule] | None) -> None:
        """Its name constraints permit only `hosts`. None is for hosts that are not yet known."""
        self._hosts = hosts
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._server_key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"claude-box session {session}")
        builder = self._builder(self._name, self._key, is_authority=True)
        if hosts is not None:
            builder = builder.add_extension(_constraints(hosts), critical=True)
        self.pem = self._sign(builder)
        self.server_context = functools.lru_cache(_CACHED_HOSTS)(self._server_context)

    def covers(self, rule: HostRule) -> bool:
        """Tell whether it can vouch for every host that the rule names."""
        host = f"*.{rule.host}" if rule.wildcard else rule.host
        return self._hosts is None or any(each.names(host) for each in self._hosts)

    def _server_context(self, host: str) -> ssl.SSLContext:
        name = (
            x509.IPAddress(ipaddress.ip_address(host)) if is_address(host) else x509.DNSName(host)
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = self._sign(
            self._builder(_name("claude-box gateway"), self._server_key, is_authority=False)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
        )
        key = self._server_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.options |= ssl.OP_NO_RENEGOTIATION
        # `ssl` loads a key only from a path, and this one leads to memory.
        with open(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(certificate + key)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context

    def _builder(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, is_authority: bool
    ) -> x509.CertificateBuilder:
        start = datetime.datetime.now(datetime.UTC) - _CLOCK_SKEW
        usage = "key_cert_sign" if is_authority else "digital_signature"
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(start + _LIFETIME)
            .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
            .add_extension(x509.KeyUsage(**{each: each == usage for each in _KEY_USAGES}), True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        )

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def java_trust_store(certificates: Sequence[bytes]) -> bytes:
    """Return these PEM certificates as a PKCS #12 trust store with no password."""
    from cryptography.hazmat.primitives.serialization import pkcs12

    entries = []
    with warnings.catch_warnings(action="ignore"):  # Some old roots break today's encoding rules.
        for number, pem in enumerate(certificates):
            try:
                certificate = x509.load_pem_x509_certificate(pem)
            except (ValueError, x509.InvalidVersion):
                continue
            entries.append(pkcs12.PKCS12Certificate(certificate, b"%d" % number))
    return pkcs12.serialize_java_truststore(entries, serialization.NoEncryption())


def _name(text: str) -> x509.Name:
    """It has no common name, which GnuTLS would hold against the name constraints."""
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, text)])


def _constraints(hosts: Sequence[HostRule]) -> x509.NameConstraints:
    """A kind of name that is not listed would be unconstrained, so each has at least a dummy."""
    unique = dict.fromkeys(rule.host for rule in hosts)
    names = [host for host in unique if not is_address(host)] or ["invalid"]
    addresses = [host for host in unique if is_address(host)] or ["0.0.0.0"]
    permitted: list[x509.GeneralName] = [x509.DNSName(name) for name in names]
    permitted += [x509.IPAddress(ipaddress.ip_network(address)) for address in addresses]
    return x509.NameConstraints(permitted, None)
