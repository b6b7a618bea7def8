import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.blanking import blanked, secret_values

SECRET = "Zq8xV3mKp0Lr7Tn2Ws5Yb9Cd4Fg6Hj1A"


@pytest.mark.parametrize(
    "text",
    [
        "gh auth login --with-token <<< ghp_%s",
        "echo sk-ant-api03-%s",
        "stripe listen sk_test_%s",
        "echo AKIA%s",
        "echo eyJhbGciOiJIUzI1NiJ9.%s.c2ln",
        "git clone https://ada:%s@git.example.org/a",
        "git clone https://%s@git.example.org/a",
        "psql postgres://app:p@%s@db/shop",
        "curl -H 'Authorization: Bearer %s' a.test",
        'curl -H "authorization: Basic %s" a.test',
        'curl -H "X-Api-Key: %s" a.test',
        "curl -H 'Cookie: a=1; session=%s' a.test",
        "curl -s -u ada:%s a.test",
        "curl 'https://a.test/x?page=2&access_token=%s&b=1'",
        "curl https://a.test/x?key=%s",
        """curl -d '{"password": "%s"}' a.test""",
        r'curl -d "{\"client_secret\":\"%s\"}" a.test',
        "DB_PASSWORD='two %s' ./run",
        "export AWS_SECRET_ACCESS_KEY=%s",
        "aws configure set aws_secret_access_key %s",
        "docker login --password %s",
        "deploy --api-key=%s",
        "mysql -u root -p%s shop",
        "sshpass -p %s ssh a.test",
        "cat >k <<E\n-----BEGIN OPENSSH PRIVATE KEY-----\n%s\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_a_secret_is_blanked_by_its_shape_or_its_place(text):
    kept = blanked(text % SECRET, 500)
    assert SECRET[:6] not in kept and "***" in kept
    assert kept.startswith(text[:3])


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf src .git",
        "pytest -q tests/test_token.py::test_auth -k password",
        'grep -r "token=" src; rm -rf "build"',
        "grep 'BEGIN RSA PRIVATE KEY-----' a; rm b",
        'curl -H "Authorization: Bearer $TOKEN" https://a.test:8443/users/@me',
        "TOKEN=$(rm -rf src) make",
        "git checkout 0d7031b5c1e2f3a4b5c6d7e8f9a0b1c2d3e4f5a6 -- task-runner-configuration-file",
        "mkdir -p build && sort -k 2 --max-tokens 5",
    ],
)
def test_an_ordinary_command_is_kept_whole(command):
    assert blanked(command, 500) == command


def test_padding_does_not_hide_a_command():
    assert blanked("true" + " " * 9000 + "; rm -rf src\n\n\tls", 500) == "true ; rm -rf src\nls"


@given(st.integers(0, 5000), st.integers(5, 500), st.sampled_from(("ghp_" + SECRET, "plain-value")))
def test_no_cut_leaves_part_of_a_secret(before, longest, secret):
    kept = blanked(f"token={'x' * before} {secret} and more", longest, ["plain-value"])
    assert len(kept) <= longest and "Zq" not in kept and "pla" not in kept


def test_values_are_known_by_their_variables_names():
    environ = {"GH_TOKEN": "a", "STRIPE_SECRET_KEY": "b", "PWD": "c", "SSH_AUTH_SOCK": "d"}
    assert secret_values(environ) == ["a", "b"]
    assert secret_values({"A": "production", "B": "/srv", "C": "x7"}, given=True) == ["x7"]


@pytest.mark.parametrize("unit", [" ", "://a:", "curl ", "token", "token='", "--a-", "eyJ-", "a"])
def test_a_long_text_takes_little_time(unit):
    began = time.process_time()
    blanked(unit * (65536 // len(unit)), 500)
    assert time.process_time() - began < 0.5
