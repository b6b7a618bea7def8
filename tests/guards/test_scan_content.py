"""Files that the scan judges by content: untracked ones at launch, and all of them with --deep."""

import codecs
import hashlib
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.guards.scan import untracked
from claude_box.guards.scan.content import secrets_in
from claude_box.guards.scan.findings import scan
from claude_box.host.git.repository import Tracking
from claude_box.policy.mounts import Mount
from tests.guards.test_scan import found, write
from tests.support.workspaces import STAND_IN, LiveBox, alerts, repository

HEX = hashlib.sha256(b"made up").hexdigest()
TOKEN = "gh" + "p_" + HEX[:36]
LOGIN = '{"host": "files.shop.test", "username": "ada", "password": "Tr0ub4dor"}'
SECRETS = [
    (".vscode/sftp.json", LOGIN, "config"),
    ("deploy.json", '{"host": "files.shop.test",\n"pass": "swordfish"}', "config"),
    ("servers.xml", '<server user="ada" password="Tr0ub4dor"/>', "config"),
    ("sites.xml", '<Pass encoding="base64">VHIwdWI0ZG9y</Pass>', "config"),
    ("ide.xml", '<option name="dbPassword" value="Tr0ub4dor" />', "config"),
    ("app.config", '<add connectionString="Server=db;Password=Tr0ub4dor;"/>', "config"),
    ("hub", f"example.org:\n- user: ada\n  oauth_token: {HEX[:40]}\n", "config"),
    ("voice.ini", "[Server]\nAdminPassword = Tr0ub4dor\n", "config"),
    (".zshrc", f"alias l=ls\nexport SHOP_API_KEY={HEX[:24]}  # work\n", "config"),
    ("config.fish", f"set -gx SHOP_TOKEN {HEX[:24]}\n", "config"),
    (".cshrc", f"setenv SHOP_TOKEN {HEX[:24]}\n", "config"),
    ("deploy.sh", f"SHOP_TOKEN={HEX[:24]} ./deploy\n", "config"),
    (".shop-token", f"{HEX[:24]}\n", "config"),
    ("db_password.txt", "Tr0ub4dor\n", "config"),
    ("db.ini", "password = Tr0ub4dor ; the live one\n", "config"),
    ("sources.xml", "<url>jdbc:mysql://db/shop?password=Tr0ub4dor&amp;ssl=1</url>", "config"),
    ("sync.json", '{"host": "files.shop.test", "password": "blue-whale-song"}', "config"),
    ("settings.py", "SECRET_KEY = 'ab(l$n7qi@6%n)zv-tuhkj2gp8'\n", "config"),
    ("calls.http", f"GET /orders\nAuthorization: Bearer {HEX[:24]}\n", "token"),
    ("logins", "ada:{SHA}" + HEX[:27] + "=\n", "password-hash"),
    ("queue.yml", "url: amqp://shop:Tr0ub4dor@queue.shop.test/\n", "config"),
    ("shop.yml", "uri: mongodb://shop:swordfish@db7.shop.test/main\n", "config"),
    ("mailer", "SMTP_HOST=mail.shop.test\nSMTP_PASSWORD=swordfish\n", "config"),
    (".mailerrc", 'user ada\npassword "Tr0ub4dor"\n', "config"),
    ("long.yml", f"session_token: {HEX * 50}\n", "config"),
    ("config.php", "<?php\n$db_password = 'Tr0ub4dor';\n", "config"),
    ("client_secret.json", '{"client_secret": "Tr0ub4dor"}', "cloud"),
    ("tests/recorded.yml", f"authorization: Bearer {TOKEN}", "token"),
    ("notes", f"for the bot: {TOKEN}", "token"),
    ("go", f"for the bot: {TOKEN}", "token"),
    ("old.txt", f"-----BEGIN RSA PRIVATE KEY-----\n{HEX}\n", "private-key"),
    ("users", f"ada:$6$salt${HEX}:19000::\n", "password-hash"),
    ("dump.sql", f"insert into users values ('$2b$12${HEX[:53]}');", "password-hash"),
    (".git-credentials", "https://ada@shop.test:abc123@example.org\n", "token"),
    (".env", "SMTP_PW=Tr0ub4dor\n", "dotenv"),
    (".env", f"MAILER={HEX[:32]}\n", "dotenv"),
]
WRITTEN_AT_WORK = (
    "docs/setup.md",
    "values.yml.j2",
    "spec/fixtures/users.json",
    "dev.log",
    "sftp.example.json",
    "login.js",
    "docs/topics/databases.txt",
)
HARMLESS = [
    '{"password": "Passwort", "username": "Benutzer", "token": "keyword.operator"}',
    '{"dependencies": {"get-token": "^19.10.2-beta.1"}}',
    "password: ${DB_PASSWORD}\ntoken: {{ secrets.TOKEN }}\nsecret: /run/secrets/db_1",
    'export API_KEY="$(pass show shop)"\nexport PWD=/home/ada2\nbypass=proxy-host22',
    '{"bos_token": "<|endoftext|>", "nextPageToken": "CiAKGjBpNDd2Nmp2"}',
    "url: postgres://postgres:postgres@db/app\npassword: changeme",
    "Keys begin with -----BEGIN RSA PRIVATE KEY----- and end likewise.",
    f"-----BEGIN PRIVATE KEY-----\n{HEX}\n...\n-----END PRIVATE KEY-----\n{HEX}",
    '{"reset_password": "20/m/ip"}',
    "aws_access_key_id = AKIA" + "IOSFODNN7EXAMPLE",
    '{"csrf-auth": "github:shop/auth#4f2a9c1", "get-token": "workspace:^1.2.0"}',
    "Password reset\nurl: postgres://shop:swordfish@localhost/app",
    "from: arn:aws:secretsmanager:eu-west-1:123456789012:secret:ShopLogin256\n",
    'LOGIN_AUTH = "/oauth2/authorize?response_type=code"',
    ".show-pw>.icon{top:3px;" + "margin:0;" * 20 + "}",
    "host: db.shop.test\npassword: db_password\nadmin_pass: @ADMIN1_PASSWORD@",
    "Authorization: Bearer YOUR_ACCESS_TOKEN\nset -gx SHOP_TOKEN (pass show shop)",
    r'{"secret": "\u3299\ufe0f", "password": "^(?=.*[0-9])(?=.*[!@#$%]).{8,}$"}',
    f"cache_key: {HEX}\npublic_key: {HEX}",
]


@pytest.mark.parametrize(("name", "content", "kind"), SECRETS, ids=[each[0] for each in SECRETS])
def test_a_secret_is_found_under_any_name_however_it_was_saved(tmp_path, name, content, kind):
    write(tmp_path / "unix" / name, content)
    write(tmp_path / "windows" / name, "")
    saved = codecs.BOM_UTF8 + content.replace("\n", "\r\n").encode()
    (tmp_path / "windows" / name).write_bytes(saved)
    write(tmp_path / "wide" / name, "")
    (tmp_path / "wide" / name).write_bytes(content.encode("utf-16"))
    assert found(tmp_path) == [(f"{each}/{name}", kind) for each in ("unix", "wide", "windows")]


def test_a_made_up_login_in_a_sample_or_a_log_or_source_code_is_left_alone(tmp_path):
    for name in (*WRITTEN_AT_WORK, "sftp.json"):
        write(tmp_path / "tests" / name, LOGIN)
    assert found(tmp_path / "tests") == [("sftp.json", "config")]


@pytest.mark.parametrize(
    "unit",
    ["pw=", "pw>", "key=", "://a:b@", "$1$a", "set -x a", 'token="/' + "./" * 990 + '!"\n'],
    ids=range(7),
)
def test_the_time_to_judge_a_repetitive_text_stays_small(unit):
    text = (unit * (untracked.LARGEST // len(unit))).encode()
    began = time.thread_time()
    list(secrets_in(text))
    assert time.thread_time() - began < 0.5


@pytest.mark.parametrize("content", HARMLESS)
def test_words_references_and_examples_are_no_secrets(content):
    assert list(secrets_in(content.encode())) == []


@given(st.binary(max_size=300), st.sampled_from(HARMLESS))
def test_a_token_is_found_whatever_surrounds_it(noise, text):
    before = text.encode() + noise + b"\n"
    assert ("token", len(before)) in secrets_in(before + TOKEN.encode() + b"\n" + noise)


def test_a_large_or_binary_file_or_a_builds_output_is_not_read(tmp_path):
    write(tmp_path / "large.json", LOGIN.ljust(untracked.LARGEST + 1))
    write(tmp_path / "small.json", LOGIN.ljust(untracked.LARGEST))
    write(tmp_path / "data.bin", LOGIN + "\0")
    write(tmp_path / "target/debug/settings.json", LOGIN)
    assert found(tmp_path) == [("small.json", "config")]
    assert found(tmp_path / "target") == [("debug/settings.json", "config")]


def test_past_the_bound_on_time_only_what_was_hidden_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(untracked, "MOST_SECONDS", -1)
    paths = [str(tmp_path / name) for name in ("new.json", "old.json")]
    for path in paths:
        write(tmp_path / path, LOGIN)
    judged = untracked.judge(
        [Mount(tmp_path, "/workspace", True)], paths, Tracking(), paths[1].__eq__
    )
    assert judged == ({paths[1]: "config"}, 1)


def test_past_the_bound_the_deepest_files_go_unread_and_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(untracked, "MOST_FILES", 2)
    for name in ("z.json", "a/z.json", "a/a/a.json"):
        write(tmp_path / name, LOGIN)
    report = scan([Mount(tmp_path, "/workspace", True)])
    assert [each.path for each in report.findings] == ["/workspace/a/z.json", "/workspace/z.json"]
    assert report.unread == 1


def test_a_dotenv_with_no_secret_is_listed_and_is_no_finding(machine):
    shop = machine.folder("shop", {".env": "PORT=3000\n"})
    done = machine.run("scan", shop)
    assert (done.returncode, done.stdout) == (0, "dotenv  /workspace/.env  (no secret seen)\n")


def test_a_deep_scan_names_lines_in_tracked_and_source_files_and_never_values(machine):
    source = f"import os\npassword = os.environ['P']\npassword = 'Tr0ub4dor'\nbot = '{TOKEN}'\n"
    shop = repository(machine, tracked={"app.py": source, "deploy.json": LOGIN})
    assert machine.run("scan", shop).returncode == 0
    text, data = (machine.run("scan", "--deep", *more, shop) for more in ((), ["--json"]))
    assert [(each["path"], each["line"]) for each in json.loads(data.stdout)["findings"]] == [
        ("/workspace/app.py", 3),
        ("/workspace/app.py", 4),
        ("/workspace/deploy.json", 1),
    ]
    assert text.returncode == 1 and "/workspace/app.py:3  (in git)" in text.stdout
    said = text.stdout + text.stderr + data.stdout
    assert "Tr0ub4dor" not in said and TOKEN not in said


def test_a_password_counts_in_code_that_is_commented_out_and_not_in_a_doc_comment():
    login = b"password: 'Tr0ub4dor'\n"
    assert list(secrets_in(b"// " + login, is_source=True)) == [("config", 3)]
    assert list(secrets_in(b"/**\n *   " + login + b" */", is_source=True)) == []


def test_a_lone_value_counts_only_in_a_file_that_is_named_for_a_secret(tmp_path):
    for name in ("REVISION", "cache.key.txt", "api_key.txt"):
        write(tmp_path / name, HEX[:40] + "\n")
    write(tmp_path / "auth.txt", "cryptography==44.0.2\n")
    assert found(tmp_path) == [("api_key.txt", "config")]


def test_a_deep_scan_counts_the_passwords_in_tests_and_lists_them_with_all(machine):
    login = "password = 'Tr0ub4dor'\n"
    files = {"login_test.go": login, "config.test.js": login, "test_bot.py": f"{login}'{TOKEN}'"}
    shop = machine.folder("shop", files)
    usual, everything = (machine.run("scan", "--deep", *more, shop) for more in ((), ["--all"]))
    places = ["/workspace/config.test.js:1", "/workspace/test_bot.py:2"]
    assert usual.stdout.split()[1::2] == places and "1 file of tests" in usual.stderr
    more = ["/workspace/login_test.go:1", "/workspace/test_bot.py:1"]
    assert everything.stdout.split()[1::2] == sorted(places + more)


def test_a_box_cannot_get_such_a_file_shown_by_staging_it(machine):
    shop = repository(machine, untracked={"sftp.json": LOGIN, "plain.json": "[1]"})
    machine.run("--exec", "git add -f sftp.json", shop, check=True)
    assert "sftp.json" in machine.shell("git ls-files", cwd=shop).stdout
    done = machine.run("--exec", "cat sftp.json plain.json", shop)
    assert STAND_IN in done.stdout and "[1]" in done.stdout and "Tr0ub4dor" not in done.stdout


def test_one_that_the_host_writes_during_a_session_raises_an_alert(machine):
    shop = repository(machine, untracked={"sftp.json": "{}"})
    box = LiveBox(machine, shop)
    box.wait_until_watching(shop)
    machine.write(shop / "sftp.json", LOGIN)
    machine.write(shop / "other.json", "{}")
    for name in WRITTEN_AT_WORK:
        machine.write(shop / name, LOGIN)
    box.finish()
    assert alerts(machine, "new-secret") == ["/workspace/sftp.json"]
