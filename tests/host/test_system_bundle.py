"""The host's own certificate authorities, wherever the system keeps them."""

import shutil

from claude_box.gateway.certificates import Trust
from claude_box.policy.plan import Network


def test_broker_finds_the_bundle_where_python_looks_elsewhere(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    bundle = shutil.copy("/etc/ssl/certs/ca-certificates.crt", tmp_path)
    assert Trust(Network(), {"NIX_SSL_CERT_FILE": bundle}).context.cert_store_stats()["x509"] > 0
