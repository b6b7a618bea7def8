"""Recognises secret-shaped files: a table of names, each confirmed by the file's content.

Names alone would flag certificates, templates and settings, and hiding those breaks projects.
Names are compared in lower case.
"""

import codecs
import re
from collections.abc import Callable
from typing import NamedTuple

CONFIRM_BYTES = 64 << 10
DOTENV = "dotenv"
GIT_LOGIN = "git-login"

_SECRET_NAME = (
    rb"secret|token|passw(?:or)?d|passphrase|credential|api_?key|(?:^|[_.-])(?:key|pass|pwd?|pat)$"
    rb"|(?:access|private|secret|signing)_?key|(?:^|[_.-])(?:auth|dsn|salt)$|key-data$|key_base$"
)
_NOT_A_SECRET_NAME = (
    rb"public|publishable|tokens|tokenizer"
    rb"|[_.-](?:file|path|dir|url|uri|name|id|ttl|type|length|expiry|expires|header|provider)$"
)
_PLACEHOLDER = (
    rb"\$[{(a-z_]|`|<%|\{[{%]|%[({]|<.*>|%\w+%|\{.*\}|\[.*\]|\(.*\)$|\W*$|x+$"
    rb"|.*(?:xxxx|\.\.\.|\*\*\*|placeholder|change.?(?:me|this))"
    rb"|(?:your|my|insert|enter|replace|add|put)[_ -]|.*[_ -]here$"
    rb"|(?:true|false|yes|no|on|off|null|none|nil|todo|tbd|example|password|pass)$"
    rb"|\d{1,5}(?:ms|[smhd])?$|os\.|env[.(\[]|process\.env"
)
_ASSIGNMENT = (
    rb"""(?<![\w.-])([\w.-]{1,80}+)["']?[ \t]*+(?:=>|[=:])[ \t]*+(?=["']?([^\r\n"']{0,200}))"""
)
_URL_PASSWORD = rb"://[^\s/:]{0,200}+:([^\s/@]{1,500}+)@"
_KNOWN_TOKEN = (
    rb"\b(?:gh[pousr]_|github_pat_|glpat-|sk-ant-|sk-proj-|[sr]k_live_|xox[abp]-|AKIA"
    rb"|(?:npm|hf)_(?=[A-Za-z0-9]{30}))([\w-]{16,})"
)


def as_utf8(content: bytes) -> bytes:
    """Drop a byte order mark, and convert the UTF-16 that Windows tools save."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def is_real(value: bytes) -> bool:
    """Tell a value from a placeholder, a switch or a reference to a value kept elsewhere."""
    return not value.startswith(b"#") and not re.match(_PLACEHOLDER, value.strip(), re.I)


def _private_key(content: bytes) -> bool:
    header = rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|PuTTY-User-Key-File|AGE-SECRET-KEY-1"
    return re.search(header, content) is not None


def _login_in_url(content: bytes) -> bool:
    return any(
        is_real(found[1])
        for shape in (_URL_PASSWORD, _KNOWN_TOKEN)
        for found in re.finditer(shape, content)
    )


def _secret_setting(content: bytes, shape: bytes = b"") -> bool:
    """Look for a secret-named key or a URL's password whose value is not a placeholder."""
    for name, value in re.findall(_ASSIGNMENT, content):
        name = name.lower()
        is_secret = re.search(_SECRET_NAME, name) and not re.search(_NOT_A_SECRET_NAME, name)
        if is_secret and is_real(value) and re.match(shape, value):
            return True
    return _login_in_url(content) or _private_key(content)


def _dotenv_secret(content: bytes) -> bool:
    """In a dotenv file, a long run of letters and digits is a secret under any name."""
    return _secret_setting(content) or any(
        re.fullmatch(rb"(?=\D*+\d\D*+\d)(?=[^A-Za-z]*+[A-Za-z])[\w+/=-]*+\s*+", value)
        and re.search(rb"(?<![A-Za-z0-9])[A-Za-z0-9]{20}", value)
        and is_real(value)
        and not re.search(_NOT_A_SECRET_NAME + rb"|sha|hash|commit|rev|version", name.lower())
        for name, value in re.findall(_ASSIGNMENT, content)
    )


def _json_secret(content: bytes) -> bool:
    """Look for a secret in JSON only, since source files have the same names."""
    return content.lstrip().startswith(b"{") and _secret_setting(content)


def _auth_json(content: bytes) -> bool:
    """Tell Composer's and podman's logins from a login page's translations of the same name."""
    is_known = b'"http-basic"' in content or b'"auths"' in content
    return _secret_setting(content, b"" if is_known else rb"[^\s\d]*+\d\S*+$")


def _netrc(content: bytes) -> bool:
    return any(map(is_real, re.findall(rb"\bpassword\s+(\S+)", content)))


def has_git_login(content: bytes) -> bool:
    return _login_in_url(content) or b"authorization:" in content.lower()


def _hex_key(content: bytes) -> bool:
    return re.fullmatch(rb"[0-9a-f]{32,128}\s*", content) is not None


def _php_define(content: bytes) -> bool:
    values = re.findall(rb"""(?:PASSWORD|_KEY|_SALT)["'],\s*["']([^"'\n]{1,200})""", content)
    return any(map(is_real, values))


def _not_empty(content: bytes) -> bool:
    return bool(content.strip())


class Signature(NamedTuple):
    kind: str
    """A stable id."""
    confirm: Callable[[bytes], bool]
    names: str
    """File names, separated by spaces: `name`, `start*` or `*end`, perhaps after `folder/`.

    A start or an end has at least three characters, which the walk goes by.
    """


SIGNATURES = (
    Signature(DOTENV, _dotenv_secret, ".env .env.* .env-* .env_* *.env .envrc .envrc.*"),
    Signature(DOTENV, _dotenv_secret, ".flaskenv .dev.vars"),
    Signature("private-key", _private_key, "id_* *_rsa *_dsa *_ecdsa *_ed25519 *_key *-key"),
    Signature("private-key", _private_key, "*.pem *.key *.p8 *.ppk *.asc .ssh/* age/keys.txt"),
    Signature("private-key", _not_empty, "secring.gpg private-keys-v1.d/*"),
    Signature("keystore", _not_empty, "*.p12 *.pfx *.jks *.keystore *.keytab *.keyring"),
    Signature("password-store", _not_empty, "*.kdbx *.kdb *.psafe3 *.1pif key4.db"),
    Signature("password-store", _not_empty, "key3.db signons.sqlite"),
    Signature("token", _secret_setting, ".npmrc .yarnrc .yarnrc.yml .pypirc pip.conf"),
    Signature("token", _auth_json, "auth.json"),
    Signature("token", _secret_setting, ".git-credentials gh/hosts.yml .credentials.json"),
    Signature("token", _secret_setting, ".cargo/credentials credentials.toml gradle.properties"),
    Signature("token", _not_empty, ".gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json"),
    Signature("token", _not_empty, ".vault-token .gem/credentials huggingface/token"),
    Signature("token", _netrc, ".netrc _netrc .authinfo .msmtprc .fetchmailrc"),
    Signature(GIT_LOGIN, has_git_login, ".git/config"),
    Signature("cloud", _secret_setting, "credentials credentials.json .s3cfg .boto rclone.conf"),
    Signature("cloud", _json_secret, "application_default_credentials.json client_secret*"),
    Signature("cloud", _private_key, "service-account* service_account* serviceaccount*"),
    Signature("cloud", _private_key, "*key.json"),
    Signature("kube", _secret_setting, ".kube/config kubeconfig *.kubeconfig"),
    Signature("docker", _secret_setting, ".docker/config.json .dockercfg"),
    Signature("terraform", _not_empty, "*.tfstate *.tfstate.backup"),
    Signature("terraform", _secret_setting, "*.tfvars .terraformrc credentials.tfrc.json"),
    Signature("database", _not_empty, ".pgpass pgpass.conf .mylogin.cnf"),
    Signature("database", _secret_setting, ".my.cnf .pg_service.conf database.yml"),
    Signature("config", _secret_setting, "secrets.yml secrets.yaml secrets.json secrets.toml"),
    Signature("config", _secret_setting, ".secrets local_settings.py local.settings.json"),
    Signature("config", _php_define, "wp-config.php"),
    Signature("config", _hex_key, "*.key"),
    Signature("config", _not_empty, ".htpasswd"),
    Signature("history", _not_empty, ".bash_history .zsh_history .sh_history fish_history"),
    Signature("history", _not_empty, ".python_history .node_repl_history .psql_history"),
    Signature("history", _not_empty, ".mysql_history .sqlite_history .rediscli_history"),
)

_ROWS = [(each, *name.rpartition("/")[::2]) for each in SIGNATURES for name in each.names.split()]
NAMES = frozenset(name for _, _, name in _ROWS if "*" not in name)
STARTS = tuple({name[:-1] for _, _, name in _ROWS if name.endswith("*") and name != "*"})
ENDS = tuple({name[1:] for _, _, name in _ROWS if name.startswith("*") and name != "*"})
KEY_FOLDERS = tuple(f"/{folder}" for _, folder, name in _ROWS if name == "*")
"""Every file in one of these is a candidate."""


def is_candidate(name: str) -> bool:
    name = name.lower()
    return name in NAMES or name.endswith(ENDS) or name.startswith(STARTS)


def signatures_for(path: str) -> list[Signature]:
    parent, name = path.lower().split("/")[-2:]
    return [
        signature
        for signature, folder, shape in _ROWS
        if folder in ("", parent)
        and (
            name == shape
            or (shape[0] == "*" and name.endswith(shape[1:]))
            or (shape[-1] == "*" and name.startswith(shape[:-1]))
        )
    ]
