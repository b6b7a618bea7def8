"""Finds secrets in a text, whatever its file is called.

With no name to go by, a wrong finding hides a file that the project needs. So these rules are
stricter than those in `signatures`: a value must look chosen or random, and not like a word, a
path, a version or a reference.

Each rule has a literal that is searched for first. Most texts then need no regular expression.
A box may have written the text, so no rule looks far ahead of where it could start again.
"""

import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from claude_box.guards.scan.file_types import SOURCE, ending_of
from claude_box.guards.scan.signatures import is_real

_TOKENS = {
    b"gh": rb"gh[pousr]_[A-Za-z0-9]{30,}",
    b"github_pat_": rb"github_pat_\w{30,}",
    b"glpat-": rb"glpat-[\w-]{20,}",
    b"sk-": rb"sk-(?:(?:ant|proj|svcacct|or)-[\w-]{20,}|[A-Za-z0-9]{40,})",
    b"k_live_": rb"[sr]k_live_[A-Za-z0-9]{16,}",
    b"xox": rb"xox[abeprs]-[\w-]{16,}",
    b"hooks.slack.com": rb"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    b"AKIA": rb"AKIA[A-Z0-9]{16}\b",
    b"ASIA": rb"ASIA[A-Z0-9]{16}\b",
    b"ya29.": rb"ya29\.[\w.-]{40,}",
    b"GOCSPX-": rb"GOCSPX-[\w-]{24,}",
    b"npm_": rb"npm_[A-Za-z0-9]{36}\b",
    b"pypi-Ag": rb"pypi-Ag[\w-]{50,}",
    b"hf_": rb"hf_[A-Za-z0-9]{34}\b",
    b"SG.": rb"SG\.[\w-]{22}\.[\w-]{43}",
    b"_v1_": rb"do[opr]_v1_[0-9a-f]{64}",
    b"dckr_pat_": rb"dckr_pat_[\w-]{20,}",
    b"hvs.": rb"hvs\.[\w-]{24,}",
    b"shpat_": rb"shpat_[0-9a-f]{32}",
}
_PRIVATE_KEYS = {
    # A header alone is documentation, or a parser's constant. So is a key cut short with dots.
    b"PRIVATE KEY": rb"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?>(?:(?!-----)[\s\S]){0,200}?[A-Za-z0-9+/]{40})(?![A-Za-z0-9+/\s\\]*+\.\.\.)",
    b"Private-Lines": rb"Private-Lines: \d+\s+[A-Za-z0-9+/]{40}",
    b"AGE-SECRET-KEY-1": rb"AGE-SECRET-KEY-1[A-Z0-9]{50}",
}
_PASSWORD_HASHES = {
    b"$2": rb"\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53}",
    b"$": rb"\$(?:[156]|apr1|g?y|argon2i?d?)\$(?:[\w./=,+]{1,64}\$){1,3}[./+A-Za-z0-9]{22}",
    b"pbkdf2_sha": rb"pbkdf2_sha\d+\$\d+\$\w+\$[A-Za-z0-9+/]{27}",
    b"SHA}": rb"\{S?SHA\}[A-Za-z0-9+/]{27}",
    b"SCRAM-SHA-256$": rb"SCRAM-SHA-256\$\d+:[A-Za-z0-9+/]{16}",
}

# How the name of a setting ends, in lower case. People choose passwords, so those can be short.
_PASSWORD_NAMES = {b"pass": rb"pass(?:word|wd|phrase)?", b"pw": rb"pwd?"}
_KEY_NAMES = {
    b"secret": rb"secret",
    b"token": rb"token",
    b"key": rb"key(?:_base)?",
    b"auth": rb"auth",
    b"credential": rb"credentials?",
}
_SHORTEST_PASSWORD, _SHORTEST_KEY = 6, 12
_FEWEST_SYMBOLS = 3
_NAME_CHARACTERS = bytes(n for n in range(128) if chr(n).isalnum()) + b"_.-"
_SECRET_KEY = rb"(?:api|access|secret|private|signing|encryption|master|auth|app|client)[_.-]?key"
_NOT_SECRET = (
    rb"public|publishable|example|dummy|fake|sample|(?:page|next|sync|continuation|request|csrf\w*"
    rb"|idempotency|client|change|lock)[_.-]?token"
)
_LONGEST_LONE_VALUE = 4096
_LONGEST_COMMENT_LINE = 200
_MOST_MATCHES = 2000
"""Of one rule in one text."""


def _value(character: bytes, end: bytes) -> bytes:
    """Return a pattern that captures a value that `end` follows, or the start of a long key."""
    return rb"(?=[\w+/=.:~-]{80}|%b{1,200}+%b)(%b{1,80}+)" % (character, end, character)


_QUOTED = rb"""(?:"%b|'%b)""" % (_value(rb'[^"\s]', b'"'), _value(rb"[^'\s]", b"'"))
_BARE = _value(rb"""[^\s"'<]""", rb"[ \t]{0,40}+(?:[\r\n]|\Z|(?<=[ \t])[#;])")
_AFTER_NAME = (
    # JSON, YAML, INI, a shell, an XML attribute, or source code
    rb"""["']?\]?[ \t]*+(?:=>|:=|[=:])[ \t]*+""" + _QUOTED,
    # `name="password" value="..."`, and `define('PASSWORD', '...')`
    rb"""(?:"\s+value=|',[ \t]*+(?='[^'\s]++'[ \t]*\)[ \t]*;))""" + _QUOTED,
    # an XML element
    rb"(?:[ \t][^<>]{0,80}+)?>" + _value(rb"[^<\s]", b"</"),
)
_AFTER_NAME_UNQUOTED = (
    rb"[ \t]*+[=:][ \t]*+" + _BARE,
    # a connection string, or a variable before a command
    b"=" + _value(rb"""[^\s"';<]""", b"[; ]"),
    # a database URL's query
    b"(?<=[?&;]password)=" + _value(rb"""[^\s"'&<]""", b"""["'&<]"""),
)
# fish and csh put a space where other shells put `=`
_SET_VARIABLE = rb"(set(?:env|(?: -[\w-]{1,12}+){1,3}) \w{1,80}+) "
_AUTHORIZATION = (
    rb"""uthorization["']?[ \t:=]{1,4}+["']?(?:Bearer|Basic|token) ([\w.~+/=-]{1,80})"""
)
# `password value` on a line of its own, as mail and VPN clients have it
_DIRECTIVE = rb"""(?m)^[ \t]{0,8}+password[ \t]++["']?([^\s"';]{1,80}+)["';]{0,2}\r?$"""
_NOT_A_VALUE = (
    rb"[~^<>=v]*\d+(?:\.[\dx*]+)+\S*$"  # a version
    rb"|(?:[.~]{0,2}/|[A-Z]:\\)[\w.@+\\/-]*[./\\][\w.-]*$|[a-z+]+://|arn:|urn:"  # a place
    rb"|/[\w/-]++\?"  # a URL's path and query
    rb"|@[A-Z\d_]+@?$|(?:\\u[\da-fA-F]{4})+$"  # a build's variable, or escaped text
    rb"|[a-z.]+@[a-z]+\.(?:com|org|net)$"  # the address that anonymous FTP asks for
    rb"|[\w.-]+[=<>~]=\d+\.\d"  # a requirement
    rb"|\d+/\d*[smhd]\b"  # a rate limit
    rb"|(?:npm|workspace|catalog|file|link|patch|github):"  # a dependency
    rb"|[\w.]+[(\[]|[!&*]\w+$|.*(?:\$\{|\{\{|%\()"  # a call, a YAML tag, or a template
    rb"|(?:[A-Za-z]+\d{0,3}[_.:/-]+){2,}[A-Za-z]*\d{0,3}$|[A-Z]+\d*_[A-Z\d_]+$"  # an identifier
    rb"|.*(?:\]\(|\[\w-\w|[A-Z0-9]-[A-Z0-9]\])"  # a Markdown link, or a regular expression
    rb"|.*(?i:example|sample|dummy|redacted|anonymous|&lt;|&quot;)"
    rb"|(?i:secret|(?:my|your)pass(?:word)?)$"
)
_HOST = rb"""(?:host(?:name)?|server)["']?[ \t=:>]{1,40}+["']?[\w-]{1,63}+\.\w"""
_URL_PASSWORD = rb"://(?!user(?:name)?:)([^\s/:\"']{0,200}+):([^\s/@\"']{1,500}+)@(\w[\w.-]*)"
_REMOTE_HOST = rb"(?!.*(?:example|host|domain|server|proxy|\.local$))[\w-]+\.[\w.-]+\.[a-z]+$"


class Secret(NamedTuple):
    kind: str
    offset: int


def secrets_in_file(name: str, text: bytes, *, is_sample: bool) -> Iterator[Secret]:
    """Judge a file's text. If that is one word, as in `.token`, the file's name is its key."""
    if len(text) < _LONGEST_LONE_VALUE and len(text.split()) == 1:
        key = os.fsencode(name).lower().removesuffix(b".txt")
        found = secrets_in(key + b"=" + text.strip(), is_sample=is_sample)
        yield from (Secret(each.kind, 0) for each in found if each.offset < len(key))
    yield from secrets_in(text, is_source=ending_of(name) in SOURCE, is_sample=is_sample)


def secrets_in(
    text: bytes, *, is_source: bool = False, is_sample: bool = False
) -> Iterator[Secret]:
    """In source code only a quoted value counts, since a bare one is an expression.

    Samples are full of made-up passwords, so there only private keys and known tokens count.
    """
    yield from (Secret("private-key", found.start()) for found in _matches(_PRIVATE_KEYS, text))
    for found in _matches(_TOKENS, text):
        starts_a_word = not text[found.start() - 1 : found.start()].isalnum()
        if starts_a_word and is_real(found[0]) and b"EXAMPLE" not in found[0].upper():
            yield Secret("token", found.start())
    if not is_sample:
        passwords = _passwords(text, is_source)
        yield from (each for each in passwords if not (is_source and _is_in_manual(text, each)))


def _is_in_manual(text: bytes, secret: Secret) -> bool:
    """Say whether the line is in a `/** */` comment. Code is commented out in other ways."""
    start = max(secret.offset - _LONGEST_COMMENT_LINE, 0)
    line = text[start : secret.offset].rpartition(b"\n")[2]
    return line.lstrip().startswith((b"* ", b"*\t"))


def _passwords(text: bytes, is_source: bool) -> Iterator[Secret]:
    for found in _matches(_PASSWORD_HASHES, text):
        yield Secret("password-hash", found.start())
    for found in _matches({b"@": _URL_PASSWORD}, text):
        user, password, host = (part[:80] for part in found.groups())
        is_login = password != user and _is_word(password) and re.match(_REMOTE_HOST, host)
        if is_login or _is_chosen(password, _SHORTEST_PASSWORD):
            yield Secret("config", found.start())
    for found in _matches({b"uthorization": _AUTHORIZATION}, text):
        if _is_chosen(found[1], _SHORTEST_KEY):
            yield Secret("token", found.start())
    yield from (Secret("config", offset) for offset in _secret_settings(text, is_source))


def _matches(
    shapes: dict[bytes, bytes], text: bytes, tail: bytes = b""
) -> Iterator[re.Match[bytes]]:
    for literal, shape in shapes.items():
        if literal in text:
            yield from itertools.islice(re.finditer(shape + tail, text), _MOST_MATCHES)


def _secret_settings(text: bytes, is_source: bool) -> Iterator[int]:
    if not is_source and (b"set -" in text or b"setenv " in text):
        text = re.sub(_SET_VARIABLE, rb"\1=", text)
    lower = text.lower()
    forms = _AFTER_NAME if is_source else _AFTER_NAME + _AFTER_NAME_UNQUOTED
    tail = rb"(?:[_.-]?\d{1,2})?(?:%b)" % b"|".join(forms)
    # Beside a host's name, a plain word is a password too, and not a label's translation.
    names_a_host = None
    for names, shortest in ((_PASSWORD_NAMES, _SHORTEST_PASSWORD), (_KEY_NAMES, _SHORTEST_KEY)):
        for found in _matches(names, lower, tail):
            value = text[slice(*found.span(found.lastindex or 0))]
            if len(value) < shortest or not _is_secret_name(text, found):
                continue
            if _is_chosen(value, shortest):
                yield found.start()
            elif names is _PASSWORD_NAMES and not is_source and _is_phrase(value):
                if names_a_host is None:
                    names_a_host = re.search(_HOST, lower) is not None
                if names_a_host:
                    yield found.start()
    for found in () if is_source else _matches({b"password": _DIRECTIVE}, lower):
        if _is_chosen(text[slice(*found.span(1))], _SHORTEST_PASSWORD):
            yield found.start()


def _is_secret_name(text: bytes, found: re.Match[bytes]) -> bool:
    before = text[max(found.start() - 60, 0) : found.start()]
    start = before[len(before.rstrip(_NAME_CHARACTERS)) :]
    name = start.lower() + re.split(rb"[^a-z_]", found[0], maxsplit=1)[0]
    is_part_of_arn = re.search(rb"\d:\Z", before) and found[0].startswith(b"secret:")
    if is_part_of_arn or re.search(_NOT_SECRET, name) or name in (b"pwd", b"oldpwd"):
        return False
    if found[0].startswith(b"key"):
        return re.search(_SECRET_KEY, name) is not None
    # `bypass` and `oauth` only end like one.
    is_short = re.match(rb"(?:pass|pwd?|auth)(?![a-z])", found[0])
    return not (is_short and start[-1:].isalpha() and text[found.start() :][:1].islower())


def _is_word(value: bytes) -> bool:
    is_plain = value.isalnum() and not re.match(_NOT_A_VALUE, value)
    return is_plain and len(value) >= _SHORTEST_PASSWORD and is_real(value)


def _is_phrase(value: bytes) -> bool:
    """Accept a word or joined words, unless they name a password, as `db_password` does."""
    joined = re.sub(rb"[_-]", b"", value)
    is_name = joined != value and (value.isupper() or re.search(rb"(?i)pass|pw|secret", value))
    return not is_name and is_real(value) and _is_word(joined)


def _is_generated(value: bytes) -> bool:
    """Recognise a generator's mix of symbols, which can start like a variable or a call."""
    has_mix = len(set(value) & set(b"!@#$%^&*")) >= _FEWEST_SYMBOLS and re.search(rb"\d", value)
    return bool(has_mix) and not re.search(rb"[\[{\\|;/]", value)


def _is_chosen(value: bytes, shortest: int) -> bool:
    if len(value) < shortest or not value.isascii():
        return False
    if _is_generated(value):
        return True
    if not is_real(value) or re.match(_NOT_A_VALUE, value):
        return False
    has_digit = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    has_symbol = re.search(rb"\w[!@#$%^&*+=]+\w|[!$]$", value)
    return bool(has_digit or has_symbol) or len(re.findall(rb"[a-z][A-Z]", value)) * 5 > len(value)
