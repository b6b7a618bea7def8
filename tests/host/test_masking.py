"""What a masked dotenv file keeps, and that real loaders read it."""

import io
import json
import subprocess

import pytest
from dotenv import dotenv_values
from hypothesis import given
from hypothesis import strategies as st

from claude_box.host.dotenv import assignments, decode
from claude_box.host.masking import is_dotenv, mask
from claude_box.policy.injection import placeholder
from tests.support.remotes import need
from tests.support.twins import tarball

KEPT = """
PORT=3000 DEBUG=true LOG_LEVEL=warn NODE_ENV=development EMPTY= DB_HOST=localhost REDIS_DB=2
APP_URL=http://localhost:3000 DATABASE_URL=postgres://app@127.0.0.1:5432/shop_dev TZ=Europe/Berlin
NEXTAUTH_URL=http://localhost:3000/api/auth TOKEN_TTL=3600 MAX_TOKENS=4096 USE_TOKEN=false
DB=sqlite:///db.sqlite3 AWS_REGION=eu-west-1 S3_ENDPOINT=http://localhost:9000 PGPORT=5432
API=http://localhost:${PORT}/v1 httpPort=80 spring.jpa.debug=false TIMEOUT=30s K8S_NS=default
ALLOWED_HOSTS=localhost,127.0.0.1 ORIGINS=http://localhost:3000,http://localhost:5173 LISTEN=:8080
API=http://localhost:$PORT MAX_UPLOAD_SIZE=10485760 SAMPLE_RATE=0.25 SHOW_LOGIN=true E2E_USER=
"""
MASKED = """
PIN=1234 DB_PASSWORD=test SMTP_PW=true PASSWORD=1 PGPASSWORD=localhost PORT=hunter2 ACCOUNT=12345
URL=postgres://app:pw@localhost/shop URL=http://localhost/?key=abc URL=http://localhost.a.test
DSN=http://a1b2c3d4@localhost/1 URL=http://localhost/hook/Zm9vYmFy NAME=ada PASSPORT=12345
SECRET_PORT_OLD=1234 WEBHOOK_URL=http://localhost/swordfish A=${B:-hunter2} A=${hunter2} KEY1=2
apiKey=debug A=$(cat) OTP=1 PORT=3000#hunter2 LOG_LEVEL=hunter2 A=https://a.test
HOSTS=localhost,hunter2 CARD=4242424242 PIN_LENGTH_OLD=1234
"""


@pytest.mark.parametrize("line", KEPT.split())
def test_a_plainly_harmless_value_is_kept(line):
    assert mask(line) == (f"{line}\n", ())


@pytest.mark.parametrize("line", MASKED.split())
def test_every_other_value_is_masked(line):
    key = line.partition("=")[0]
    assert mask(line) == (f"{key}={placeholder(key)}\n", (key,))


def test_comments_that_hold_no_value_are_kept():
    text = (
        "# ---- Database ----\n\n# Copy this file, and don't commit it.\n# API keys for Stripe\n"
        "#\n# GitHub\nGITHUB_PORT=1 # the web server's port\n# Note: restart afterwards\n"
        "# DEBUG=true\n# OLD_TOKEN=\n# S3 and OAuth2 settings\n# In seconds (default: 30)\n"
        "# Keep `.env.example` up-to-date\n"
    )
    assert mask(text).text == text
    assert mask("#OLD_KEY=abc # swordfish").text == f"# OLD_KEY={placeholder('OLD_KEY')}\n"


@pytest.mark.parametrize(
    "text",
    [
        *("# PW=swordfish", "#export pw=swordfish", "# password: swordfish", "# admin/swordfish"),
        *("# the password is swordfish", "# swordfish is the password", "# old secret swordfish"),
        *("# swordfish1", "# https://a:swordfish@a.test", "# swordfish horse battery staple"),
        *("A=x # swordfish", "A='x' # swordfish", "A=swordfish\n# try swordfish", "swordfish"),
        *("PORT=1 # pw swordfish", "PORT=1 swordfish", "A='x'swordfish", "A=x\rswordfish"),
        *('A="x\nswordfish=1\n# swordfish\n', 'A="x\n\nswordfish=1\n" y', "A=x\\\nswordfish=1"),
        *('A="x\nSWORDFISH=1\n"', "A=`x\n# swordfish\n`", "A={\n  swordfish: 1\n}"),
        *(
            "A=-----BEGIN KEY-----\nswordfish=\n-----END KEY-----",
            "SWORDFISH234567====",
            "#A==sword",
        ),
        *("Zm9vswordfish=", "# Zm9vswordfish==", "cat <<E\n# swordfish\nE", "# a\x0bswordfish"),
        *("# A=-----BEGIN KEY-----\n# swordfish\n# -----END KEY-----", '# A="x\n# swordfish\n# "'),
        *("# Secret:\n# swordfish", "# A=x\n# swordfish", "# It was swordfish", "# Old swordfish"),
        *("# Secret for the admin (default: swordfish)", "# swordfish-horse-battery"),
        "A=me:swordfish://localhost",
    ],
)
def test_comments_and_lines_that_do_not_parse_leak_nothing(text):
    masked = mask(f"{text}\n\nPORT=3000\n").text
    assert "sword" not in masked.lower()
    assert assignments(masked)["PORT"].value == "3000"


_PIECES = ["\n", "\r\n", "#", " ", "=", "'", '"', "`", "\\", "A_B=", "PORT=", "export ", ": "]


@given(st.lists(st.sampled_from([*_PIECES, " x9Zq7LmP4vR2tY8wK3nB ", "=Tr0ub4dor!"]), max_size=14))
def test_a_secret_is_kept_in_no_surroundings(pieces):
    masked = mask("".join(pieces)).text
    assert "x9Zq" not in masked and "Tr0ub" not in masked


def test_a_stray_quote_costs_no_later_key():
    text = f"NAME=O'Brien\nsmtp_port=25\nDB_PORT=1\nMOTTO=it's\n{'a' * 300}1=\n"
    assert list(assignments(mask(text).text)) == ["NAME", "smtp_port", "DB_PORT", "MOTTO"]


def test_a_file_of_another_name_counts_only_if_all_of_it_parses():
    assert is_dotenv("# a\nexport A = 'b\nc'\n")
    assert not any(map(is_dotenv, ["", "# a", "a: b", "[a]\nb=c", '{"a": "b"}', "Zm9vYmFy=="]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_real_loaders_read_a_masked_file(tmp_path, encoding, newline):
    need("node")
    text = (
        "PORT=3000 # the web server\nexport DEBUG='true'\nEMPTY=\nSPACED = info\nHASH=a#b\n"
        'PEM="-----BEGIN KEY-----\nabc=\n-----END KEY-----"\nJSON=\'{"a":\n"b"}\'\nTICKS=`a\nb`\n'
        'ESCAPED="a\\"b"  # c\nnot an assignment\nURL="http://localhost:8/api"\nLAST=$(id)'
    )
    wanted = {"PORT": "3000", "DEBUG": "true", "EMPTY": "", "SPACED": "info"}
    wanted |= {key: placeholder(key) for key in ("HASH", "PEM", "JSON", "TICKS", "ESCAPED", "LAST")}
    wanted |= {"URL": "http://localhost:8/api"}
    masked = mask(decode(text.replace("\n", newline).encode(encoding))).text
    (tmp_path / ".env").write_text(masked)

    def output(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout

    output("tar", "xzf", tarball("dotenv"))
    assert dotenv_values(stream=io.StringIO(masked)) == wanted
    script = "JSON.stringify(require('./package').parse(fs.readFileSync('.env')))"
    assert json.loads(output("node", "-p", script)) == wanted
    exported = output("sh", "-ac", ". ./.env; env").splitlines()
    assert {f"{key}={value}" for key, value in wanted.items()} <= set(exported)
