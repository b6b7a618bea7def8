"""Maven's mirrors and repositories. Its settings are read as data: no goal prints them offline."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from claude_box.host.indexes.jars import members
from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SECTIONS = ("mirrors", "profiles", "activeProfiles", "pluginGroups", "repositories", "servers")
_SUPER_POM = "org/apache/maven/model/pom-4.0.0.xml"


def _installation(host: TrustedHost) -> Path | None:
    mvn = host.program("mvn")
    return mvn and Path(os.path.realpath(mvn)).parent.parent


def _files(host: TrustedHost) -> list[Path]:
    """The one that counts most comes first."""
    files = [host.home / ".m2/settings.xml"]
    if installation := _installation(host):
        files.append(installation / "conf/settings.xml")
    return files


def _ask(host: TrustedHost, logins: bool) -> Setup:
    from xml.etree import ElementTree

    settings = ElementTree.Element("settings")
    for file in filter(Path.exists, _files(host)):
        _merge(settings, _parsed(file.read_bytes()))
    _resolve(settings, host)
    mirrors = [m for m in settings.iterfind("mirrors/mirror") if m.findtext("blocked") != "true"]
    sources = [*mirrors, *settings.iter("repository"), *settings.iter("pluginRepository")]
    configured = [url for each in sources if is_web(url := each.findtext("url", ""))]
    used = {each.findtext("id") for each in sources}
    has_login = any(without_logins(url) != url for url in configured)
    for servers in settings.findall("servers"):
        for server in list(servers):
            has_login |= server.findtext("id") in used
            if not (logins and server.findtext("id") in used):
                servers.remove(server)
    for element in () if logins else settings.iter("url"):
        element.text = without_logins(element.text or "")
    covered = {word.strip() for m in mirrors for word in m.findtext("mirrorOf", "").split(",")}
    replaces_default = "!central" not in covered and (
        "central" in used or covered & {"*", "central", "external:*"}
    )
    config = ElementTree.tostring(settings, "unicode") + "\n" if configured else ""
    urls = configured + ([] if replaces_default else default_urls(host))
    return Setup(urls, configured, config, has_login=has_login)


def default_urls(host: TrustedHost) -> list[str]:
    """The repositories of the POM that every project inherits from."""
    installation = _installation(host)
    jars = installation.glob("lib/maven-model-builder*.jar") if installation else ()
    poms = map(_parsed, members(filter(host.trusts, jars), _SUPER_POM))
    return [each.findtext("url", "") for pom in poms for each in pom.iter("repository")]


def _parsed(content: bytes) -> "Element":
    """Parse a document, and drop its namespace and the space around its values."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(content.lstrip())
    except ElementTree.ParseError:
        raise ValueError from None
    for element in root.iter():
        element.tag, element.text = element.tag.rpartition("}")[2], (element.text or "").strip()
        element.attrib.clear()
    return root


def _merge(settings: "Element", document: "Element") -> None:
    """Add a file's sections as Maven does: of two entries with one id, the first counts."""
    for section in (each for each in document if each.tag in _SECTIONS):
        if (known := settings.find(section.tag)) is None:
            settings.append(section)
        else:
            taken = {each.findtext("id") or each.text for each in known}
            known.extend([e for e in section if (e.findtext("id") or e.text) not in taken])


def _resolve(settings: "Element", host: TrustedHost) -> None:
    """Fill in URLs and logins. Profiles lose their properties, where people keep passwords."""
    values = {f"env.{name}": value for name, value in host.environ.items()}
    for profile in settings.iterfind("profiles/profile"):
        for properties in profile.findall("properties"):
            values |= {each.tag: each.text or "" for each in properties}
            profile.remove(properties)
    for element in (*settings.iter("url"), *settings.iterfind("servers/server//*")):
        text = element.text or ""
        element.text = re.sub(r"\$\{([^}]+)\}", lambda name: values.get(name[1], name[0]), text)


MAVEN = Tool("maven", "mvn", "MAVEN_HOME", _files, ".m2/settings.xml", _ask)
