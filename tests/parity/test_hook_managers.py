"""pre-commit and husky, on the host and in a box."""

import json
import subprocess

import pytest

from tests.support.mirrors import HOST, publish_npm_tarball
from tests.support.twins import tarball

NEW_REPOSITORY = "git init -q -b main && git add -A && git commit -qm first"
COMMITS = {
    "refused": "echo TODO > a; git add a; git commit -qm bad 2>&1",
    "accepted": "echo done > a; git commit -qam good 2>&1; git log --format=%s",
    "failing": ["refused"],
}


@pytest.fixture
def hooks_port(twins, mirror, tmp_path):
    """The port of a git server with a hook, which the project names."""
    twins.need("pre-commit")
    hooks = tmp_path / "hooks.git"
    hooks.mkdir()
    (hooks / ".pre-commit-hooks.yaml").write_text(
        "- {id: no-todo, name: no-todo, entry: TODO, language: pygrep}\n"
    )
    identity = "git config --global user.name A; git config --global user.email a@shop.test"
    subprocess.run(f"{identity}; {NEW_REPOSITORY}; git tag v1.0", shell=True, cwd=hooks, check=True)
    mirror.repositories = str(tmp_path)
    entry = f"{{repo: '{mirror.url(HOST, '/hooks.git')}', rev: v1.0, hooks: [{{id: no-todo}}]}}"
    twins.write("shop/.pre-commit-config.yaml", f"repos: [{entry}]\n")
    twins.prepare(NEW_REPOSITORY)
    return mirror.port


def test_pre_commit_keeps_the_hooks_that_it_has_fetched(twins, hooks_port):
    run = "pre-commit run --all-files"
    twins.compare(f"--host-port={hooks_port}", run=run)
    assert twins.offline(run, "pre-commit").endswith("Passed")


def test_pre_commit_installs_its_hook_which_then_refuses_a_commit(twins, hooks_port):
    install = "pre-commit install --install-hooks >&2"
    said = twins.compare(f"--host-port={hooks_port}", install=install, **COMMITS)
    assert "a:1:TODO" in said["refused"]


def test_husky_installs_its_hook_which_then_refuses_a_commit(twins, mirror):
    publish_npm_tarball(mirror, tarball("husky"))
    twins.write(".npmrc", f"registry={mirror.url(HOST, '/')}\n")
    manifest = {"devDependencies": {"husky": "*"}, "scripts": {"prepare": "husky"}}
    twins.write("shop/package.json", json.dumps(manifest))
    twins.write("shop/.husky/pre-commit", "! git grep --cached TODO -- a\n")
    twins.write("shop/.gitignore", "node_modules\n")
    twins.prepare(NEW_REPOSITORY)
    install = "npm install --no-audit >&2; git config core.hooksPath; git status --short"
    said = twins.compare("--allow=npm", install=install, **COMMITS)
    assert "husky - pre-commit script failed" in said["refused"]
