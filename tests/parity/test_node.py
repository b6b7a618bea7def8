"""npm, pnpm, yarn and corepack, on the host and in a box."""

import json

import pytest

from tests.support.mirrors import HOST, publish_npm_tarball
from tests.support.twins import tarball

# tool: how it installs, how it does so offline, and its lock file
TOOLS = {
    "npm": ("npm install --no-audit", "npm ci --no-audit --offline", "package-lock.json"),
    "pnpm": ("pnpm install", "pnpm install --offline", "pnpm-lock.yaml"),
    "yarn": ("yarn install", "yarn install --offline", "yarn.lock"),
}


def manifest(twins, **fields):
    twins.write("shop/package.json", json.dumps({"name": "shop", "version": "1.0.0", **fields}))


@pytest.fixture
def registry(twins, mirror):
    mirror.publish_tarball(HOST)
    twins.write(".npmrc", f"registry={mirror.url(HOST, '/')}\n")
    return mirror


@pytest.mark.parametrize("tool", TOOLS)
def test_a_package_manager_installs_runs_and_works_offline_later(twins, registry, tool):
    twins.need(tool)
    install, offline, lock = TOOLS[tool]
    if tool == "yarn":
        twins.write(".npmrc", "")
        twins.write(".yarnrc", f'registry "{registry.url(HOST, "/")}"\n')
    manifest(twins, dependencies={"greet": "1.0.0"}, scripts={"hi": "greet"})
    said = twins.compare(
        "--allow=npm",
        install=f"{install} >&2; cat {lock}; ls -A",
        run=f"{tool} --silent run hi",
    )
    assert said["run"] == "hello"
    # pnpm refuses a node_modules that was made from a store at another path.
    twins.afterwards(again=f"{install} >&2; node_modules/.bin/greet")
    script = f"rm -rf node_modules; {offline} >&2 && node_modules/.bin/greet"
    assert twins.offline(script, tool) == "hello"


def test_corepack_uses_the_hosts_pnpm_offline_and_downloads_a_yarn_beside_it(twins, registry):
    twins.need("corepack")
    twins.export(COREPACK_NPM_REGISTRY=registry.url(HOST))
    pinned = {
        name: f"{tarball(name).stem.replace('-', '@')}+sha512."
        + publish_npm_tarball(registry, tarball(name))
        for name in ("pnpm", "yarn")
    }
    manifest(twins, packageManager=pinned["pnpm"])
    twins.prepare("corepack install")
    assert twins.compare(version="corepack pnpm --version")["version"] in pinned["pnpm"]
    manifest(twins, packageManager=pinned["yarn"])
    for options in (["--allow=npm"], []):
        assert twins.compare(*options, yarn="corepack yarn --version")["yarn"] in pinned["yarn"]
