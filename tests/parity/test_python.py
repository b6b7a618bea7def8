"""uv and poetry, on the host and in a box."""

from tests.support.mirrors import HOST

PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n'


def test_uv_locks_installs_and_runs(twins, mirror):
    twins.need("uv")
    mirror.publish_wheel(HOST, HOST)
    index = mirror.url(HOST, "/simple")
    twins.write(".config/uv/uv.toml", f'[[index]]\nurl = "{index}"\ndefault = true\n')
    twins.write("shop/pyproject.toml", PROJECT)
    said = twins.compare(
        "--allow=pypi",
        add="uv add -q greet; cat pyproject.toml uv.lock",
        run="uv run -q greet",
        tool="uvx -q greet",
        absent="uv add -q nothing 2>&1",
        failing=["absent"],
    )
    assert said["run"] == said["tool"] == "hello"
    twins.afterwards(files="ls -A", module=".venv/bin/python -c 'import greet; greet.main()'")
    assert twins.offline("rm -rf .venv; uv run -q --offline greet", "uv") == "hello"


def test_poetry_installs_and_finds_its_virtualenv_in_the_next_session(twins, mirror):
    twins.need("poetry")
    mirror.publish_wheel(HOST, HOST)
    source = f'[[tool.poetry.source]]\nname = "mirror"\nurl = "{mirror.url(HOST, "/simple")}"\n'
    settings = f'dependencies = ["greet"]\n[tool.poetry]\npackage-mode = false\n{source}'
    twins.write("shop/pyproject.toml", PROJECT + settings)
    twins.write(".config/pypoetry/config.toml", "[installer]\nparallel = false\n")
    twins.compare(
        f"--host-port={mirror.port}",
        install="poetry install -q; cat poetry.lock; ls -A",
        setting="poetry config installer.parallel",
    )
    assert twins.compare(run="poetry run greet")["run"] == "hello"
