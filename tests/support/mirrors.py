"""Publishes a small package, `greet`, as the registries of Go, cargo and Maven would."""

import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.remotes import Site

HOST = "localhost"
DEBIAN_JARS = Path("/usr/share/maven-repo")


@pytest.fixture
def mirror():
    """A site on the host's loopback, which a box reaches by way of its tool's group."""
    with Site(None, tls=False) as site:
        yield site


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def publish(site, pages, host=HOST):
    for path, content in pages.items():
        encoded = content.encode() if isinstance(content, str) else content
        site.pages[host, path] = ("application/octet-stream", encoded)


def go_module(module, version, files):
    """Returns the pages of a module proxy."""
    manifest = f"module {module}\n"
    members = {f"{module}@{version}/{name}": text for name, text in files.items()}
    return {
        f"/{module}/@v/list": version,
        f"/{module}/@v/{version}.info": json.dumps({"Version": version}),
        f"/{module}/@v/{version}.mod": manifest,
        f"/{module}/@v/{version}.zip": zipped(members),
    }


def publish_crate(site):
    manifest = '[package]\nname = "greet"\nversion = "1.0.0"\n'
    source = 'pub fn greet() { println!("hello"); }'
    crate = tarred({"greet-1.0.0/Cargo.toml": manifest, "greet-1.0.0/src/lib.rs": source})
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    pages = {
        "/config.json": json.dumps({"dl": site.url(HOST, "/files")}),
        "/gr/ee/greet": json.dumps({**entry, "cksum": hashlib.sha256(crate).hexdigest()}),
        "/files/greet/1.0.0/download": crate,
    }
    publish(site, pages)


def publish_npm_tarball(site, tarball):
    """Serve a real package. Returns its SHA-512."""
    content = tarball.read_bytes()
    name, _, version = tarball.stem.rpartition("-")
    with tarfile.open(tarball) as archive:
        manifest = json.load(archive.extractfile("package/package.json"))
    path = f"/{name}/-/{tarball.name}"
    manifest["dist"] = {
        "tarball": site.url(HOST, path),
        "shasum": hashlib.sha1(content).hexdigest(),
    }
    page = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
    publish(site, {path: content})
    for address, document in ((f"/{name}", page), (f"/{name}/{version}", manifest)):
        site.pages[HOST, address] = ("application/json", json.dumps(document).encode())
    return hashlib.sha512(content).hexdigest()


class MavenPages(dict):
    """Pages that fall back on the plugins and libraries that Debian has installed."""

    def get(self, key):
        path = key[1].removesuffix(".sha1")
        file = DEBIAN_JARS / path.lstrip("/")
        _, content = super().get((key[0], path), ("", file.is_file() and file.read_bytes()))
        if content and path != key[1]:
            content = hashlib.sha1(content).hexdigest().encode()
        return content and ("application/octet-stream", content)


def publish_jar(site, host):
    """The library `test.shop:greet:1.0`, which has the resource `greeting`."""
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>test.shop</groupId>"
        "<artifactId>greet</artifactId><version>1.0</version></project>"
    )
    # Debian's plugins import this list of versions, and use nothing from it.
    versions = pom.replace("test.shop", "org.junit").replace("greet", "junit-bom")
    site.pages, at = MavenPages(), "/test/shop/greet/1.0/greet-1.0"
    publish(site, {f"{at}.pom": pom, f"{at}.jar": zipped({"greeting": "hello"})}, host)
    publish(site, {"/org/junit/junit-bom/debian/junit-bom-debian.pom": versions}, host)
