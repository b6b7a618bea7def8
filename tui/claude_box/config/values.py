"""How each kind of value is read from text and spelled again, alike in flags and in profiles."""

import ipaddress
import math
import os
import re
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from claude_box.policy.hosts import canonical_host, parse_rule
from claude_box.policy.injection import Injection
from claude_box.policy.paths import check_pattern
from claude_box.policy.profile import UNLIMITED, GitHub, Snapshot
from claude_box.policy.tool_caches import PACKAGE_CACHES

TOOL_GROUPS = ("cargo", "go", "gradle", "maven", "npm", "pypi")
"""The groups whose hosts the user's own tools name."""
GROUPS = ("anthropic-auth", "github", *TOOL_GROUPS)
_GROUP_OF = {
    **dict.fromkeys(("pip", "uv", "poetry", "python"), "pypi"),
    **dict.fromkeys(("yarn", "pnpm", "corepack", "node"), "npm"),
    **dict.fromkeys(("rust", "crates"), "cargo"),
    **dict.fromkeys(("mvn", "java"), "maven"),
    "golang": "go",
}

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,9})?)"
_BYTES = {"t": 1 << 40, "g": 1 << 30, "m": 1 << 20, "k": 1 << 10, "": 1}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_THOUSANDS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_LEAST_MEMORY = 1 << 20
_MOST_PIDS = 1 << 22  # The kernel's PID_MAX_LIMIT.


class Value(NamedTuple):
    read: Callable[[str], Any]
    """Raises ValueError with the reason."""
    spell: Callable[[Any], str] = str
    choices: tuple[str, ...] = ()
    """Words to offer for it."""


def nearest(word: str, spellings: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    matches = difflib.get_close_matches(word[:100].lower(), list(spellings), 1, cutoff)
    return matches[0] if matches else None


def suggestion(word: str, spellings: Iterable[str]) -> str:
    """Suggests the nearest spelling of an unknown word, or else lists them all."""
    spellings = list(spellings)
    if match := nearest(word, spellings):
        return f"did you mean {match}?"
    return f"choose from {', '.join(spellings)}"


def one_of(words: dict[str, Any], also: dict[str, Any] | None = None) -> Value:
    """Makes a choice of words, in any letter case. Those in `also` are read but never offered."""
    meanings = {**words, **(also or {})}

    def read(text: str) -> Any:
        if (word := text.strip().lower()) not in meanings:
            raise ValueError(f"'{text}' is not a choice; {suggestion(word, words)}")
        return meanings[word]

    return Value(read, {value: word for word, value in words.items()}.__getitem__, tuple(words))


def _yes_or_no(yes: object, no: object, **others: object) -> Value:
    return one_of(
        {**others, "true": yes, "false": no}, {"yes": yes, "on": yes, "no": no, "off": no}
    )


def member_of(kind: type[StrEnum]) -> Value:
    return one_of({member.value: member for member in kind})


def absolute(text: str, start: Path | None = None) -> Path:
    """Makes a host path absolute, from `start` or the current directory, and keeps its symlinks."""
    path = Path(os.path.expanduser(_word(text)))
    if not path.is_absolute():
        try:
            path = (start or Path.cwd()) / path
        except FileNotFoundError:
            raise ValueError("the current directory no longer exists") from None
    # Dropping `link/..` as text would name another folder than the kernel finds.
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character is not allowed")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise ValueError("this is not valid Unicode") from None
    return text


def _word(text: str) -> str:
    if not text:
        raise ValueError("the value is empty")
    return _text(text)


def _matching(pattern: str, what: str) -> Value:
    def read(text: str) -> str:
        if not (re.fullmatch(pattern, text) and text.isprintable()):
            raise ValueError(f"'{text}' is not {what}")
        return text

    return Value(read)


def _whole_number(text: str, most: int, what: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", text.strip()) and 1 <= int(text) <= most):
        raise ValueError(f"'{text}' is not {what} from 1 to {most}")
    return int(text)


def _size(text: str) -> int:
    match = re.fullmatch(_NUMBER + r" ?(?:([kmgt])(?:i?b|i)?|b?)", text)
    if not match:
        raise ValueError(f"'{text}' is not a size, such as 512m, 4g or none")
    size = int(float(match[1]) * _BYTES[match[2] or ""])
    if not _LEAST_MEMORY <= size <= 1024 * _BYTES["t"]:
        raise ValueError(f"'{text}' is not from 1m to 1024t; give a unit, as in 4g, or none")
    return size


def _spell_size(size: int) -> str:
    return next(f"{size // each}{unit}" for unit, each in _BYTES.items() if size % each == 0)


def _duration(text: str) -> float:
    spelled = text + "s" if re.fullmatch(_NUMBER, text) else text
    part = _NUMBER + r" ?([dhms]) ?"
    if not re.fullmatch(f"(?:{part}){{1,4}}", spelled):
        raise ValueError(f"'{text}' is not a duration, such as 90s, 30m, 1h30m or none")
    seconds = math.fsum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, spelled))
    if not 0.001 <= seconds <= 3650 * _SECONDS["d"]:
        raise ValueError(f"'{text}' is not from 0.001s to 3650d; none means no limit")
    return round(seconds, 3)


def _spell_duration(seconds: float) -> str:
    whole = (
        f"{seconds // each:.0f}{unit}" for unit, each in _SECONDS.items() if not seconds % each
    )
    return next(whole, f"{seconds:.3f}".rstrip("0") + "s")


def _tokens(text: str) -> int:
    match = re.fullmatch(_NUMBER + " ?([kmg]?)", re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", text))
    tokens = match and float(match[1]) * _THOUSANDS[match[2]]
    if not tokens or not 1 <= tokens <= 1e15 or abs(tokens - round(tokens)) > 1e-3:
        raise ValueError(f"'{text}' is not a number of tokens, such as 50000, 500k, 2m or none")
    return round(tokens)


def _limit(read: Callable[[str], float], spell: Callable[[Any], str]) -> Value:
    return Value(
        lambda text: UNLIMITED if (word := text.strip().lower()) == "none" else read(word),
        lambda limit: "none" if limit == UNLIMITED else spell(limit),
        ("none",),
    )


def _host_rule(text: str) -> str:
    word = text.strip()
    if word.lower() in GROUPS:
        return word.lower()
    # A mistyped group is a valid host name, and would deny or allow nothing in silence.
    if re.fullmatch(r"[\w-]+", word) and (
        group := _GROUP_OF.get(word.lower()) or nearest(word, GROUPS, 0.74)
    ):
        raise ValueError(f"'{word}' is not a group; did you mean {group}? For a host, add :443")
    _naming(word, parse_rule)
    return word


def _injected_host(text: str) -> str:
    rule = _naming(text.strip(), parse_rule)
    if rule.is_narrow:
        raise ValueError(f"'{text}' is not HOST[:PORT]; methods and paths go in an allow rule")
    return str(rule)


def _injection(text: str) -> Injection:
    name, at, hosts = text.partition("@")
    if "=" in text:  # What follows may be the secret, so it is not quoted.
        raise ValueError("write NAME@HOST[:PORT], with no value; export NAME on the host")
    if not at:
        raise ValueError("write NAME@HOST[:PORT], as in STRIPE_KEY@api.stripe.com")
    return Injection(VARIABLE.read(name), tuple(map(_injected_host, hosts.split(","))))


def _naming(text: str, read: Callable[[str], Any]) -> Any:
    """Make sure that the reason for a refusal shows what was refused."""
    try:
        return read(text)
    except ValueError as error:
        raise ValueError(str(error) if text in str(error) else f"'{text}': {error}") from None


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.strip().removeprefix("[").removesuffix("]")))
    except ValueError:
        raise ValueError(f"'{text}' is not an IP address") from None


def _pattern(text: str) -> str:
    check_pattern(_text(text))
    return text


def _mount_name(text: str) -> str:
    if _word(text) in (".", "..") or "/" in text or len(os.fsencode(text)) > 255:
        raise ValueError(f"'{text}' cannot be the name of a folder in /mnt")
    return text


VERBATIM = Value(str)
TEXT = Value(_text)
WORD = Value(_word)
HOST_PATH = Value(absolute)
SWITCH = _yes_or_no(True, False)
SNAPSHOT = _yes_or_no(Snapshot.ALWAYS, Snapshot.NEVER, auto=Snapshot.AUTO)
GITHUB = one_of(
    {level.value: level for level in GitHub},
    {"true": GitHub.READ, "false": GitHub.OFF, "no": GitHub.OFF},
)
MODE = one_of({"ro": False, "rw": True})
SIZE = _limit(_size, _spell_size)
DURATION = _limit(_duration, _spell_duration)
PIDS = _limit(lambda text: _whole_number(text, _MOST_PIDS, "none or a number"), str)
TOKENS = _limit(_tokens, str)
COUNT = Value(lambda text: _whole_number(text, 999_999_999, "a number"))
PORT = Value(lambda text: _whole_number(text, 65535, "a port"))
HOST_RULE = Value(_host_rule, choices=GROUPS)
PACKAGE_CACHE = one_of({name: name for name in PACKAGE_CACHES})
INJECTED_HOST = Value(_injected_host)
INJECTION = Value(_injection)
HOST_NAME = Value(lambda text: _naming(text, canonical_host))
ADDRESS = Value(_address)
PATTERN = Value(_pattern)
MOUNT_NAME = Value(_mount_name)
VARIABLE = _matching(r"[A-Za-z_][A-Za-z0-9_]*", "the name of an environment variable")
TOOL = _matching(r"[^\s=()]+", "a tool's name, or a pattern such as mcp__*")
IMAGE = _matching(r"[A-Za-z0-9]\S*", "the name of an image")
LABEL = _matching(r"[^\s/-][^/]{0,63}", "a label: up to 64 characters, no / and no leading -")
PROFILE_NAME = _matching(
    r"(?!.*\.ya?ml$)\w[\w .+@-]{0,59}", "a profile's name: up to 60 letters, digits, - _ or ."
)
