"""Says which values, keys and comments of a dotenv file plainly hold no secret.

Each test lists what may be kept, so whatever is unforeseen is masked.
"""

import re
from collections.abc import Container
from itertools import pairwise

_SECRET = re.compile(
    r"pass(?!port|enger)|secret|token(?!s\b|izer)|credential|private|mnemonic|webhook"
    r"|(?:key|pwd?|salt)s?\d*\b|\b(?:pins?|pat|otp|totp|seed|code|cvv|sig|signature|hash|login)\b"
)
_SWITCH_KEY = re.compile(
    r"\b(?:(?:en|dis)abled?|required?|use|skip|allow|is|has|verify|show|hide|force|auto|feature)\b"
)
_NUMBER_KEY = re.compile(
    r"(?:port|timeout|\b(?:ttl|size|limit|max|min|count|workers|threads|retries|attempts|interval"
    r"|delay|concurrency|connections|pool|length|rounds|age|expiry|expires|expiration|lifetime"
    r"|ms|secs?|seconds|minutes|hours|days|bytes|[kmg]b|rate|ratio|level|version))\b"
)
_NOT_A_PORT = re.compile(r"(?:pass|re|sup|ex|im|trans)port\b")

_SWITCH = re.compile(r"true|false|yes|no|on|off|[01]|(?:en|dis)abled", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]{1,10}(?:\.[0-9]{1,3}){0,2}(?:ms|[smhd]|[kmg]b?)?", re.IGNORECASE)
_WORD = re.compile(
    r"trace|debug|verbose|info|notice|warn|warning|error|critical|fatal|silent|quiet|all"
    r"|dev|development|test|testing|staging|prod|production|local|ci"
    r"|none|null|auto|default|json|text|pretty|console|stdout|stderr|file|memory|sync"
    r"|https?|smtp|tls|ssl|sqlite3?|mysql|pgsql|postgresql|redis|utf-?8|utc|[0-9]",
    re.IGNORECASE,
)
_PLACE_KEY = re.compile(r"\b(?:tz|timezone|time zone|lang|language|locale|region)$")
_PLACE = re.compile(
    r"(?:Africa|America|Asia|Australia|Europe|Pacific)/[A-Z][a-z]+(?:_[A-Z][a-z]+)?"
    r"|[a-z]{2}(?:[_-][A-Z]{2})?(?:\.UTF-8)?|[a-z]{2}-[a-z]{4,9}-[0-9]"
)
_HOST = (
    r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|host\.docker\.internal)"
    r"(?::(?:[0-9]{1,5}|\$\{[A-Z_]*PORT\}|\$[A-Z_]*PORT))?"
)
_NAME = r"(?:[a-z]{1,12}(?:[_-][a-z]{1,12}){0,2}|v?[0-9]{1,2})"
_ORIGIN = rf"(?:[a-z][a-z0-9+]{{1,24}}://)?{_HOST}/?"
_ORIGINS = re.compile(rf"{_ORIGIN}(?:,{_ORIGIN})*|:[0-9]{{2,5}}")
_LOCAL_URL = re.compile(
    rf"(?:jdbc:)?[a-z][a-z0-9+]{{1,24}}://(?:[a-z]{{1,12}}@)?{_HOST}(?:/{_NAME}){{0,3}}/?"
    r"(?:\?(?:sslmode=(?:disable|prefer|require)|schema=public))?"
    rf"|(?:sqlite3?|file):/{{0,3}}(?::memory:|(?:\./)?(?:{_NAME}/)?{_NAME}\.(?:db|sqlite3?))"
)

_USUAL_KEY = re.compile(
    r"_*[A-Z][A-Z0-9]{0,19}(?:_+[A-Z0-9]{1,30})+_*|[A-Z]{1,12}"
    r"|[a-z]{1,20}[0-9]?(?:[_.][a-z]{1,20}[0-9]?)+"
)
_PLAIN_KEY = re.compile(r"[a-z]{1,12}|(?:[A-Z]?[a-z]{2,14}+(?![a-z])[_-]*+){2,6}")
_RANDOM = re.compile(r"(?=[A-Za-z0-9]{16})(?:[A-Za-z]*+[0-9]++){3}|[A-Za-z0-9]{40}")

_LINKING = re.compile(
    r"\b(?:the|an?|for|to|of|in|on|and|or|with|from|by|if|when|not|this|used?|only|here"
    r"|settings?|config|configuration|options?)\b"
)
_FORMER = re.compile(r"\b(?:old|former|previous|previously|was|were)\b")
_TERM = re.compile(
    r"\.env(?:\.[a-z]{1,12}){0,2}|[A-Za-z][0-9]|(?i:oauth2|auth0|ec2|k8s|i18n|e2e|2fa|ipv[46]|base64"
    r"|defaults?:|e\.g|i\.e)|[0-9]{1,3}"
)
"""Words that are not all letters, and too common or too short to be a secret."""


def is_harmless(key: str, value: str) -> bool:
    """Whether the value is a port, a switch, a log level, a local URL or their like."""
    words = _words_of(key)
    last = words.rpartition(" ")[2]
    if not value:
        return True
    if _SECRET.search(last):
        return bool(_SWITCH_KEY.search(words) and _SWITCH.fullmatch(value))
    if _SWITCH.fullmatch(value) or _ORIGINS.fullmatch(value):
        return True
    is_secret = _SECRET.search(words)
    # `TOKEN_TTL` is a number, but `MAX_PASSWORD_OLD` could be a password.
    counted = _NOT_A_PORT.sub("", last if is_secret else words)
    if _NUMBER_KEY.search(counted) and _NUMBER.fullmatch(value):
        return True
    return not is_secret and bool(
        _WORD.fullmatch(value)
        or _LOCAL_URL.fullmatch(value)
        or (_PLACE_KEY.search(words) and _PLACE.fullmatch(value))
    )


def is_usual_key(key: str) -> bool:
    """Whether it is written like `DB_URL` or `db.url`, which a piece of a value hardly ever is."""
    return bool(_USUAL_KEY.fullmatch(key)) and not _RANDOM.search(key)


def is_key(key: str, value: str) -> bool:
    """Tell a key from a stray secret. The last line of base64 parses as `KEY=` or `KEY==`."""
    if not value.strip("="):
        return is_usual_key(key) or (not value and bool(_PLAIN_KEY.fullmatch(key)))
    return not _RANDOM.search(key)


def is_prose(comment: str, names: Container[str], secrets: Container[str]) -> bool:
    """Whether a comment is plain words that give no value.

    `names` are the file's keys and their parts, in upper case, and `secrets` its masked values.
    """
    text = re.sub(r"(?i)^(?:note|todo|warning|optional|required):", "", comment.strip("#=-*~ \t:"))
    words = [word.lstrip("(\"'`").rstrip(".,;)\"'`") for word in text.split()]
    words = [word for word in words if word not in ("", "-", "&", "/")]
    if not comment.replace("\t", " ").isprintable() or any(word in secrets for word in words):
        return False
    if not all(word.upper() in names or _is_word(word) or _TERM.fullmatch(word) for word in words):
        return False
    sentence = " ".join(words).lower()
    if _FORMER.search(sentence) or sum(word.isdigit() for word in words) > 1:
        return False  # It may give an earlier value, or a number in groups.
    if len(words) > 3 and text.islower() and not _LINKING.search(sentence):
        return False  # It may be a passphrase.
    if not _SECRET.search(_words_of(sentence)):
        return True
    # "API keys for Stripe" names a secret. "old password swordfish" gives one.
    if "default:" in sentence or any(word.isdigit() for word in words):
        return False
    after = [b for a, b in pairwise(words) if _SECRET.search(_words_of(a))]
    return not re.search(r"\b(?:is|are|to|use|try)\b|[,;(\"'`]| - ", text.lower()) and all(
        _SECRET.search(word.lower()) or _LINKING.fullmatch(word.lower()) for word in after
    )


def _is_word(word: str) -> bool:
    parts = re.split(r"[-']", word)
    return len(parts) <= (3 if _LINKING.search(word) else 2) and all(
        part.isalpha()
        and len(part) <= (8 if part.isupper() else 14)
        and (part.islower() or part.istitle() or part.isupper())
        for part in parts
    )


def _words_of(key: str) -> str:
    return re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", key).strip().lower()
