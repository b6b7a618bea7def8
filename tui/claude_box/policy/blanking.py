"""Makes what an agent wrote fit to keep: short, and without the secrets that can be recognised.

A secret is recognised by its value, if the session knows it; by its own shape, as `ghp_...`; or
by its place, as after `--password`. One that is encoded or split is not.
"""

import re
from collections.abc import Iterable, Mapping

BLANK = "***"

_SHORTEST = 8
"""A shorter value is no secret, and blanking it would garble the text."""
_SEARCHED = 4096
"""Only so many characters are looked at, since any process in a box can send a long text."""

_NAME = (
    r"(?:secret|token|passw(?:or)?d|passphrase|credentials?|api[_-]?key|signature"
    r"|(?:access|private|secret|signing)[_-]?key|(?<![a-z])(?:auth|pass|sig)"
    r"|[_?&-](?:key|pwd|pat|dsn))(?:[_-]?(?:key|base|id))?"
)
# A quote with a space after it closes a string, as in `grep "token=" src`.
_VALUE = r"""(?P<secret>"[^"\s;|&][^"\n]*+"|'[^'\s;|&][^'\n]*+'|[^\s"'&;|]++)"""
_SHAPES = (
    r"PRIVATE KEY[A-Z ]{0,6}-----(?P<secret>(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++[\w\s+/=]{0,17})",
    r"(?<![A-Za-z0-9])(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|whsec_"
    r"|xox[a-z]-|xapp-|A[KS]IA|AIza|ya29\.|AGE-SECRET-KEY-|SG\.|dop_v1_|shpat_|pypi-AgE"
    r"|(?:npm|hf)_(?=[A-Za-z0-9]{30})|eyJ(?=[\w-]++\.))[\w.-]{16,})",
    r"://[^\s/:@]*+:(?P<secret>[^\s/]+)@",
    r"://(?P<secret>[^\s/:@]{20,}+)@",
    r"(?i)hooks\.slack\.com/services/(?P<secret>[\w/]+)",
    r"""(?i)authorization["']?: *+["']?(?:(?:bearer|basic|token) +)?+(?P<secret>[^\s"';|&]+)""",
    r"""(?i)["']cookie: *+(?P<secret>[^"'\n]+)""",
    r"(?i)\bbearer +(?P<secret>[\w.~+/=-]{12,})",
    rf"""(?i){_NAME}\\?["']?(?: ?=(?!=)|:(?![:/])) *+\\?{_VALUE}""",
    rf"(?i)(?:(?<!\S)--[a-z-]{{0,30}}?{_NAME}|\bsshpass +-p|\w_secret_access_key) +(?!-){_VALUE}",
    r"""\bcurl\b[^\n|;]{0,300}? (?:-u *|--user[ =])["']?[^\s:]*+:(?P<secret>[^\s"']+)""",
    rf"\b(?:mysql\w*|mariadb)\b[^\n|;]{{0,300}}? -p{_VALUE}",
)


def secret_values(environ: Mapping[str, str], *, given: bool = False) -> list[str]:
    """Return the values of the variables whose names say that they are secret.

    Of those that were `given` to a box, any value counts that is no path and no plain word.
    """
    return [
        value
        for name, value in environ.items()
        if re.search(f"(?i){_NAME}$", name) or (given and not re.fullmatch(r"/.*|[a-z]*", value))
    ]


def blanked(text: str, longest: int, known: Iterable[str] = ()) -> str:
    """Blank the secrets, and only then cut the text, so that no half of one is left."""
    for value in sorted((each.strip() for each in known), key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, BLANK)
    # Padding must not push the rest of a command out of sight.
    text = re.sub(r"\s\s+|[\t\r]", lambda run: "\n" if "\n" in run[0] else " ", text).strip()
    if is_cut := len(text) > _SEARCHED:  # The last word may be too little of a secret to tell.
        text = re.sub(r"\S{1,200}\Z", "", text[:_SEARCHED])
    for shape in _SHAPES:
        text = re.sub(shape, _blank, text)
    return text[: longest - 1] + "…" if is_cut or len(text) > longest else text


def _blank(found: re.Match[str]) -> str:
    """Blank the secret. What a shell would expand is left, since it is a name or a command."""
    if re.search(r"\$\(|`|\A[\"']?\$\{?[A-Z_]+\}?[\"']?\Z", found["secret"]):
        return found[0]
    start, end = (at - found.start() for at in found.span("secret"))
    return found[0][:start] + BLANK + found[0][end:]
