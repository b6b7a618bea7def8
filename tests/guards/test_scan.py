"""What the scan finds, and what it leaves alone."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from claude_box.guards.scan.findings import scan
from claude_box.policy.mounts import Mount
from tests.support.remotes import need
from tests.support.workspaces import DOTENV, PRIVATE_KEY

FOUND = [
    (".env", "export DB_PASSWORD='hunter2'", "dotenv"),
    (".env.example", "DATABASE_URL=postgres://app:hunter2@db/app", "dotenv"),
    ("PROD.ENV", "A=1\r\nStripeKey=sk_live_madeup0123456789abc\r\n", "dotenv"),
    (".env", "ADMIN_PASSWORD=%9sd[8(df", "dotenv"),
    (".env", "HUB=hf_" + "madeUp" * 6, "dotenv"),
    ("auth.json", '{"http-basic": {"example.org": {"password": "hunter"}}}', "token"),
    ("auth.json", '{"access_token": "abc123"}', "token"),
    ("client_secret_1.json", '{"web": {"client_secret": "abc123"}}', "cloud"),
    (".envrc", "export AWS_SECRET_ACCESS_KEY=abc123", "dotenv"),
    ("tls/server.key", PRIVATE_KEY, "private-key"),
    (".ssh/work", PRIVATE_KEY, "private-key"),
    ("backup.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----", "private-key"),
    ("release.jks", "\xfe\xed", "keystore"),
    ("team.kdbx", "\x03", "password-store"),
    (".npmrc", "//registry.example.org/:_authToken=abc123", "token"),
    (".pypirc", "[index]\npassword = abc123", "token"),
    (".netrc", "machine example.org login ada password abc123", "token"),
    (".gemini/oauth_creds.json", '{"refresh_token": "1//made-up"}', "token"),
    (".git-credentials", "https://ada:abc123@example.org", "token"),
    (".config/gh/hosts.yml", "example.org:\n  oauth_token: abc123", "token"),
    (".git/config", "[http]\nextraheader = AUTHORIZATION: basic YWJj", "git-login"),
    (".aws/credentials", "[default]\naws_secret_access_key = abc123", "cloud"),
    ("service-account.json", '{"private_key": "-----BEGIN PRIVATE KEY-----\\n"}', "cloud"),
    (".kube/config", "users:\n- user:\n    client-key-data: LS0t", "kube"),
    (".docker/config.json", '{"auths":{"example.org":{"auth":"YWJj"}}}', "docker"),
    ("terraform.tfstate", "{}", "terraform"),
    (".pgpass", "db:5432:*:app:abc123", "database"),
    ("config/database.yml", "production:\n  password: abc123", "database"),
    ("config/master.key", "0123456789abcdef" * 2, "config"),
    ("wp-config.php", "define('DB_PASSWORD', 'abc123');", "config"),
    (".bash_history", "ls", "history"),
]
LEFT_ALONE = [
    (".env", "DEBUG=1\nPORT=3000\nMAX_TOKENS=100000\nTOKEN_URL=https://example.org/token"),
    (".env.example", "API_KEY=\nSECRET=changeme\nTOKEN=<token>\nPASSWORD=your-password-here"),
    (".env", "TOKEN=${TOKEN}\nURL=postgres://app:${PASSWORD}@db\nAPI_KEY= # fill in"),
    (".npmrc", "//registry.example.org/:_authToken=${NPM_TOKEN}\nalways-auth=true"),
    (".envrc", "export TOKEN=`pass show shop` TOKEN_LIFETIME=15m"),
    (".npmrc", "npm_config_registry_timeout=1"),
    (".git/config", '[branch "npm_audit_fix_dependencies"]'),
    ("locales/de/auth.json", '{"password": "Passwort", "forgotPassword": "Vergessen?"}'),
    ("client_secret.ts", "const secret = options.secret;"),
    ("cacert.pem", "-----BEGIN CERTIFICATE-----"),
    ("id_rsa.pub", "ssh-rsa AAAA"),
    ("config/database.yml", "password: <%= ENV['PASSWORD'] %>"),
    ("main.py", PRIVATE_KEY),
]


def found(root, **options):
    report = scan([Mount(root, "/workspace", True)], **options)
    assert report.complete
    return [(finding.path.removeprefix("/workspace/"), finding.kind) for finding in report.findings]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


@pytest.mark.parametrize(("name", "content", "kind"), FOUND)
def test_a_secret_is_found_with_its_kind(tmp_path, name, content, kind):
    write(tmp_path / name, content)
    assert found(tmp_path) == [(name, kind)]


@pytest.mark.parametrize(("name", "content"), LEFT_ALONE)
def test_a_name_or_content_alone_is_no_finding(tmp_path, name, content):
    write(tmp_path / name, content)
    assert found(tmp_path) == []


def test_dependency_folders_are_scanned_only_on_request(tmp_path):
    write(tmp_path / "node_modules/x/test.key", PRIVATE_KEY)
    assert found(tmp_path) == []
    assert found(tmp_path, everything=True) == [("node_modules/x/test.key", "private-key")]
    assert found(tmp_path / "node_modules") == [("x/test.key", "private-key")]


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="needs a virtualenv")
def test_a_real_virtualenv_has_no_findings():
    assert found(Path(sys.prefix)) == []


def test_real_node_modules_have_no_findings(tmp_path):
    need("npm")
    packages = Path(shutil.which("npm")).resolve().parents[1] / "node_modules"
    if not packages.is_dir():
        pytest.skip("needs an npm that bundles its dependencies")
    shutil.copytree(packages, tmp_path / "node_modules", symlinks=True)
    assert found(tmp_path) == found(tmp_path, everything=True) == []
    assert scan([Mount(tmp_path, "/workspace", True)], everything=True).files > 500


def test_a_symlink_is_followed_only_within_the_mounts(tmp_path):
    shop = tmp_path / "shop"
    for path in (tmp_path / "outside/.env", shop / "settings/live", shop / "settings/test"):
        write(path, DOTENV)
    (shop / ".env").symlink_to("settings/live")
    (shop / ".env.test").symlink_to("/workspace/settings/test")
    (shop / ".env.out").symlink_to("../outside/.env")
    (shop / ".env.loop").symlink_to(".env.loop")
    (shop / "folder").symlink_to("../outside")
    assert found(shop) == [("settings/live", "dotenv"), ("settings/test", "dotenv")]


def test_a_socket_is_a_finding_and_a_fifo_does_not_block(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / ".env").symlink_to("fifo")
    os.mkfifo(tmp_path / "id_rsa")
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("db.sock")
    assert found(tmp_path) == [("db.sock", "socket")]


def test_a_file_under_two_mounts_is_walked_once_and_found_by_both_routes(tmp_path):
    write(tmp_path / "api/.env", DOTENV)
    report = scan([Mount(tmp_path / "api", "/workspace", True), Mount(tmp_path, "/mnt/all", False)])
    assert [finding.path for finding in report.findings] == ["/mnt/all/api/.env", "/workspace/.env"]
    assert report.files == 1


def test_a_name_that_is_not_utf8_is_found(tmp_path):
    name = os.fsdecode(b"caf\xe9\n/.env")
    write(tmp_path / name, DOTENV)
    assert found(tmp_path) == [(name, "dotenv")]


def test_a_mount_that_is_gone_makes_the_scan_incomplete(tmp_path):
    assert not scan([Mount(tmp_path / "gone", "/workspace", True)]).complete
