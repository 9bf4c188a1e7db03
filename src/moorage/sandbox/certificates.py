"""The sandbox's own authority, and the keys that it signs."""

from __future__ import annotations

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = timedelta(days=3650)


def _name(common: str, group: str = "") -> x509.Name:
    parts = ((NameOID.ORGANIZATION_NAME, group), (NameOID.COMMON_NAME, common))
    return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts if text])


def _new_key(file: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    file.touch(0o600)
    form = serialization.PrivateFormat.TraditionalOpenSSL
    file.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    )
    return key


def create(folder: Path) -> None:
    """Writes the `ca`, `server` and `admin` pairs and the accounts' key. `ca.crt` comes last."""
    authority, issuer = _new_key(folder / "ca.key"), _name("moorage sandbox")
    _new_key(folder / "service-accounts.key")

    def sign(
        stem: str,
        key: ec.EllipticCurvePrivateKey,
        subject: x509.Name,
        *extensions: x509.ExtensionType,
    ) -> None:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + _LIFETIME,
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(
                extension, critical=isinstance(extension, x509.BasicConstraints)
            )
        certificate = builder.sign(authority, hashes.SHA256())
        (folder / f"{stem}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    loopback = x509.SubjectAlternativeName(
        [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    )
    serving, client = (
        x509.ExtendedKeyUsage([use])
        for use in (ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)
    )
    signing = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
    sign("server", _new_key(folder / "server.key"), _name("127.0.0.1"), loopback, serving)
    sign("admin", _new_key(folder / "admin.key"), _name("sandbox-admin", "system:masters"), client)
    sign("ca", authority, issuer, x509.BasicConstraints(ca=True, path_length=0), signing)
