import pytest
import trustme

from claude_box.errors import BoxError, UsageError
from claude_box.gateway.grant import grant, ports
from claude_box.policy.plan import PROXY_PORT, Network


def test_forwarded_ports_and_the_company_proxy_are_shown_and_its_password_is_not():
    network = Network(host_ports=(5432,), publish=(3000,))
    given = grant(network, {"HTTPS_PROXY": "http://ann:hunter2@proxy.test:3128"})
    assert all(part in given.summary for part in ("5432", "3000", "proxy.test:3128"))
    assert "hunter2" not in repr((given, given.env))
    assert grant(Network(), {}).summary == ""


def test_only_the_certificates_of_a_ca_file_enter_the_box(company_ca):
    company_ca.private_key_pem.write_to_path(company_ca.file, append=True)
    for given in (
        grant(Network(ca_file=company_ca.file), {}),
        grant(Network(), {"NODE_EXTRA_CA_CERTS": str(company_ca.file)}),
    ):
        [bundle] = [p.content for p in given.placements if p.target == given.env["SSL_CERT_FILE"]]
        assert company_ca.cert_pem.bytes() in bundle
        assert b"PRIVATE KEY" not in bundle
        assert bundle.count(b"BEGIN CERTIFICATE") > 1


def test_missing_or_empty_ca_file_is_an_error(tmp_path):
    network = Network(ca_file=tmp_path / "ca.pem")
    with pytest.raises(BoxError, match="cannot read"):
        grant(network, {})
    network.ca_file.write_text("not a certificate")
    with pytest.raises(BoxError, match="no valid certificate"):
        grant(network, {})


def test_gateways_own_port_and_a_circle_cannot_be_forwarded():
    assert 5432 in ports(Network(host_ports=(5432,), publish=(3000,)))
    for network in (Network(publish=(PROXY_PORT,)), Network(host_ports=(3000,), publish=(3000,))):
        with pytest.raises(UsageError):
            ports(network)


def test_an_unusable_ca_file_of_nodes_is_a_warning_as_it_is_in_node(tmp_path):
    (tmp_path / "ca.pem").touch()
    given = grant(Network(), {"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem")})
    assert "SSL_CERT_FILE" not in given.env
    assert "NODE_EXTRA_CA_CERTS is not used" in given.notes[0]
    assert grant(Network(), {"NODE_EXTRA_CA_CERTS": "x" * 300}).notes == ()


def test_a_company_ca_is_added_to_the_hosts_own_choice_of_authorities(company_ca, tmp_path):
    other = trustme.CA()
    other.cert_pem.write_to_path(tmp_path / "own.pem")
    given = grant(Network(ca_file=company_ca.file), {"SSL_CERT_FILE": str(tmp_path / "own.pem")})
    assert given.placements[-1].content == other.cert_pem.bytes() + company_ca.cert_pem.bytes()
