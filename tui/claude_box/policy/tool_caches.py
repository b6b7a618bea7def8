"""Where tools keep what they download. To support another tool, add a row.

A tool that follows the XDG convention needs no row to keep its cache, since all of `~/.cache` is
kept. The rest of the home ends with the session: it holds configuration and logins.
"""

from typing import NamedTuple

KEPT = {
    "packages": ".cache",
    "cargo-registry": ".cargo/registry",
    "cargo-git": ".cargo/git",
    "go": "go/pkg",
    "maven": ".m2/repository",
    "maven-wrapper": ".m2/wrapper",
    "gradle": ".gradle/caches",
    "gradle-wrapper": ".gradle/wrapper",
    "gradle-jdks": ".gradle/jdks",
    "pnpm": ".local/share/pnpm/store",
    "pnpm-tools": ".local/share/pnpm/.tools",
    "uv-pythons": ".local/share/uv/python",
    "yarn": ".yarn/berry",
    "bun": ".bun/install/cache",
    "nuget": ".nuget/packages",
}
"""The folders of a box's home that last for its workspace, by the names they are stored under."""


class Downloads(NamedTuple):
    """A folder in which a tool keeps downloads, and the parts of it that a box may get."""

    name: str
    in_box: str
    """Below the home."""
    parts: str
    """Glob patterns. What they leave out may hold a login or a browser's profile."""
    on_host: str = ""
    """Where the host has it, if not as in the box. The first whose variable is set counts."""
    records: str = ""
    """Patterns for the paths of files in which the tool notes URLs, which may have a login."""


_GO = "$GOMODCACHE $GOPATH/pkg/mod"
_GO_TOOLCHAIN = "golang.org/toolchain"  # The module that Go's own releases are.

# fmt: off
PROGRAMS = (
    Downloads("corepack", ".cache/node/corepack", "v1/*/* lastKnownGood.json", "$COREPACK_HOME"),
    Downloads("pnpm", ".local/share/pnpm/.tools", "*/*", "$PNPM_HOME/.tools"),
    Downloads("node-gyp", ".cache/node-gyp", "[0-9]*"),
    Downloads("Go", "go/pkg/mod",
              f"{_GO_TOOLCHAIN}@* cache/download/{_GO_TOOLCHAIN}/@v/*.zip* "
              f"cache/download/{_GO_TOOLCHAIN}/@v/*.mod cache/download/{_GO_TOOLCHAIN}/@v/*.info "
              f"cache/download/sumdb/*/lookup/{_GO_TOOLCHAIN}@*", _GO),
    Downloads("Go", "sdk", "go1.*"),
    Downloads("Gradle", ".gradle/wrapper", "dists/*/*/*/ dists/*/*/*.ok",
              "$GRADLE_USER_HOME/wrapper"),
    Downloads("Gradle", ".gradle/jdks", "*/", "$GRADLE_USER_HOME/jdks"),
    Downloads("Maven", ".m2/wrapper", "dists/*/*", "$MAVEN_USER_HOME/wrapper"),
    Downloads("Playwright", ".cache/ms-playwright",
              "chromium*-[0-9]* firefox*-[0-9]* webkit*-[0-9]* ffmpeg*-[0-9]*",
              "$PLAYWRIGHT_BROWSERS_PATH"),
    Downloads("Puppeteer", ".cache/puppeteer", "*/linux*", "$PUPPETEER_CACHE_DIR"),
    Downloads("Cypress", ".cache/Cypress", "[0-9]*/Cypress", "$CYPRESS_CACHE_FOLDER"),
    Downloads("Selenium", ".cache/selenium", "*/linux*/*", "$SE_CACHE_PATH"),
    Downloads("Electron", ".cache/electron", "*/electron-*.zip", "$electron_config_cache"),
    Downloads("Prisma", ".cache/prisma", "master/*"),
    Downloads("Bazelisk", ".cache/bazelisk", "downloads/sha256/* downloads/metadata/*/*/*",
              "$BAZELISK_HOME"),
)
"""Programs that a tool has downloaded on the host. A box gets them read-only."""

PACKAGES = (
    Downloads("cargo", ".cargo/registry", "cache index", "$CARGO_HOME/registry",
              "*/config.json */.git/config */FETCH_HEAD */.git/logs/*"),
    Downloads("go", "go/pkg/mod", "cache/download", _GO, "*.info"),
    Downloads("go", "go/pkg/sumdb", "*", "$GOPATH/pkg/sumdb"),
    Downloads("gradle", ".gradle/caches", "modules-2/files-* modules-2/metadata-*",
              "$GRADLE_USER_HOME/caches", "modules-2/metadata-*"),
    Downloads("maven", ".m2/repository", "*", "", "*.lastUpdated */resolver-status.properties"),
    Downloads("npm", ".cache/npm", "_cacache/content-* _cacache/index-*",
              "$npm_config_cache $NPM_CONFIG_CACHE $HOME/.npm", "_cacache/index-*"),
    Downloads("pip", ".cache/pip", "http http-v2 wheels", "$PIP_CACHE_DIR",
              "http*[0-9a-f] */origin.json"),
    Downloads("pnpm", ".local/share/pnpm/store", "v*/files v*/index v*/index.db",
              "$PNPM_HOME/store", "v*/index.db"),
    Downloads("pnpm", ".cache/pnpm", "metadata*", "", "*"),
    Downloads("poetry", ".cache/pypoetry", "artifacts cache", "$POETRY_CACHE_DIR", "cache/*"),
    Downloads("pre-commit", ".cache/pre-commit", "repo* db.db", "$PRE_COMMIT_HOME",
              "db.db */.git/config */FETCH_HEAD */.git/logs/* */direct_url.json"),
    Downloads("uv", ".cache/uv", "archive-* wheels-* simple-* sdists-*", "$UV_CACHE_DIR",
              "*.http *.rkyv *.msgpack *.rev"),
    Downloads("yarn", ".yarn/berry", "cache"),
    Downloads("yarn", ".cache/yarn", "v*/npm-*", "$YARN_CACHE_FOLDER", "*/.yarn-metadata.json"),
)
"""The host's package caches. A workspace gets a copy of those that the user chooses."""
# fmt: on

PACKAGE_CACHES = tuple(dict.fromkeys(each.name for each in PACKAGES))
