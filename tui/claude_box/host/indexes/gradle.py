"""Gradle's mirrors, which users set in init scripts.

A script is a program, so it cannot be reduced to its addresses. One that sets repositories comes
along whole. If it has a login, it loses its `credentials` blocks and every string but its URLs.
"""

import os
import re
from pathlib import Path

from claude_box.host.indexes.jars import members
from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*|/\*.*?\*/)"
    r"|(?P<quote>\"\"\"|'''|[\"'])(?P<string>(?:\\.|.)*?)(?P=quote)",
    re.DOTALL,
)
_CREDENTIALS = re.compile(r"\bcredentials\s*(?:\([^()]*\))?\s*\{(?:[^{}]|\{[^{}]*\})*\}")
_LOGIN = re.compile(r"credential|passw|secret|token|key|auth|\b(?=\w*\d)\w{20}", re.IGNORECASE)
_PROPERTY = re.compile(r"^[ \t]*([\w.-]+)[ \t]*[=:][ \t]*(\S+)", re.MULTILINE)
_DEFAULTS_IN = (
    "org/gradle/api/artifacts/ArtifactRepositoryContainer.class",
    "org/gradle/api/internal/artifacts/BaseRepositoryFactory.class",
)


def _user_home(host: TrustedHost) -> Path:
    return Path(host.environ.get("GRADLE_USER_HOME") or host.home / ".gradle")


def _files(host: TrustedHost) -> list[Path]:
    home = _user_home(host)
    scripts = (*home.glob("init.gradle*"), *home.glob("init.d/*"))
    named = sorted(each for each in scripts if each.name.endswith((".gradle", ".gradle.kts")))
    return [*named, home / "gradle.properties"]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    *scripts, properties = _files(host)
    whole, bare = {}, {}
    for script in scripts:
        code = _TOKEN.sub(lambda t: "" if t["comment"] else t[0], script.read_text("utf-8-sig"))
        if re.search("repositor", code, re.IGNORECASE):
            path = f".gradle/{script.relative_to(_user_home(host))}"
            whole[path], bare[path] = code, script_without_logins(code)
    text = properties.read_text("latin-1").replace("\\:", ":") if properties.exists() else ""
    code = "".join(whole.values())
    used = {name: value for name, value in _PROPERTY.findall(text) if name in code}
    addresses = {name: without_logins(value) for name, value in used.items() if is_web(value)}
    strings = (token["string"] for each in bare.values() for token in _TOKEN.finditer(each))
    configured = [*filter(is_web, strings), *addresses.values()]
    return Setup(
        configured + _default_urls(host),
        configured,
        "".join(f"{name}={value}\n" for name, value in (used if logins else addresses).items()),
        has_login=whole != bare,
        more_files=whole if logins else bare,
    )


def script_without_logins(code: str) -> str:
    has_login = _LOGIN.search(code)

    def withheld(token: re.Match[str]) -> str:
        if token["comment"]:
            return ""
        if is_web(text := token["string"]):
            text = without_logins(text)
        elif has_login and text not in ("", "basic", "header"):
            text = "withheld"
        return f"{token['quote']}{text}{token['quote']}"

    return _CREDENTIALS.sub("", _TOKEN.sub(withheld, code))


def _default_urls(host: TrustedHost) -> list[str]:
    """The repositories that Gradle has names for, such as `mavenCentral()`."""
    gradle = host.program("gradle")
    above = Path(os.path.realpath(gradle)).parents[1:2] if gradle else ()
    wrapped = sorted(_user_home(host).glob("wrapper/dists/*/*/gradle-*/"))[-1:]
    jars = (
        jar
        for installation in (*above, *wrapped)
        for name in ("core-api", "dependency-management")
        for jar in installation.glob(f"lib/**/gradle-{name}-[0-9]*.jar")
    )
    classes = members(filter(host.trusts, jars), *_DEFAULTS_IN)
    return [url.decode() for each in classes for url in re.findall(rb"https://[\w.-]+", each)]


GRADLE = Tool("gradle", "gradle", "GRADLE_USER_HOME", _files, ".gradle/gradle.properties", _ask)
