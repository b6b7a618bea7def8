"""Tells whether a piece of configuration may hold a token.

A wrong yes costs the user a question and a wrong no gives a token away, so doubt counts as yes.
"""

import re

VARIABLE = r"\$\{([A-Za-z_]\w*)(?::?-[^}]*)?\}|\$([A-Za-z_]\w*)"
SCHEME = r"(?i)^(?:bearer|basic|token) "
URL = r"[a-z][a-z0-9+]{0,20}://[^\s\"'`<>]+"

_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|api[_-]?key|[_-]key)"
_SECRET_NAME = rf"{_SECRET_WORD}|auth|cookie|webhook|headers|(?:^|[_-])(?:key|pass|pwd?|pat|dsn)$"
_LITERAL = r"[\w+=!#*-][\w+=!#*@.:/-]"
_IN_CODE = (
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[abp]-|AKIA|eyJ)[\w-]{12}",
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY",
    r"://[^\s/:@]{0,200}:[^\s/@$]{1,500}@",
    rf"(?i:\bbearer |authorization[\"']?: *[\"']?\w+ ){_LITERAL}{{6}}",
    rf"(?i:{_SECRET_WORD})[\"']? *[=:] *[\"']{_LITERAL}{{6,200}}[\"']",
    rf"(?:{_SECRET_WORD.upper()})={_LITERAL}{{6}}",
    rf"(?i:{_SECRET_WORD}): {_LITERAL}{{6,200}}[\"']",
)
_IN_COMMAND = (
    rf"(?i:(?:{_SECRET_WORD}|\b(?:key|auth|pat|sig))[\"']?(?:=|: ?)[\"']?){_LITERAL}",
    rf"(?i:(?:^| )--?[\w-]{{0,40}}(?:{_SECRET_WORD}|key|auth|pat|pass) [\"']?)(?!-){_LITERAL}",
    r"(?:^| )(?:-u|--user) ?[\"']?[\w.@-]+:[^\s$]",
    r"://[^\s/@$]{1,500}@",
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PATH = r"(?<![\w:/])(?:~|\.{1,2})?/[^\s\"']*"
_SWITCH = r"(?i)\d{0,7}|true|false|yes|no|on|off"


def in_code(text: str) -> bool:
    """Whether a script or a file beside it has a token written into it."""
    if any(re.search(shape, text) for shape in _IN_CODE):
        return True
    return any(_is_random(url, 20) for url in re.findall(URL, text))  # A webhook, say.


def in_command(text: str) -> bool:
    """Whether a command line, a URL or a setting's value has one. `$NAME` is only a reference."""
    text = _without_references(text)
    if in_code(text) or any(re.search(shape, text) for shape in _IN_COMMAND):
        return True
    return _is_random(re.sub(_PATH, " ", text), 16)


def in_variable(name: str, value: str) -> bool:
    """Whether an environment variable or a header has one, by its name or by its value."""
    value = re.sub(SCHEME, "", _without_references(value)).strip("$ ")
    if re.fullmatch(_SWITCH, value) and not (value and re.search(r"(?i)pass|pin\b|secret", name)):
        return False
    if re.search(_SECRET_NAME, name, re.I) and not re.fullmatch(r"~?/[\w./-]+/[\w.-]+", value):
        return True
    words = re.sub(_PATH, " ", value)
    return in_command(value) or _is_random(words, 8) or bool(re.search(_SECRET_WORD, words, re.I))


def _without_references(text: str) -> str:
    """Reduce each reference to `$`, or to its default, which may itself be a token."""
    return re.sub(VARIABLE, "$", re.sub(r"\$\{\w+:?-([^}]+)\}", r"\1", text))


def _is_random(text: str, length: int) -> bool:
    """Whether it has a UUID, or a run this long that mixes letters with digits."""
    runs = re.findall(rf"[A-Za-z0-9]{{{length},}}", text)
    is_mixed = (not run.isalpha() and not run.isdigit() for run in runs)
    return any(is_mixed) or bool(re.search(_UUID, text))
