"""poetry's switches, such as where it makes a virtualenv. Its indexes are each project's own."""

from pathlib import Path

from claude_box.host.indexes import toml
from claude_box.host.indexes.tool import Setup, Tool, TrustedHost

_SWITCHES = r"POETRY_(VIRTUALENVS|INSTALLER|SOLVER)_\w+"


def _files(host: TrustedHost) -> list[Path]:
    folder = host.environ.get("POETRY_CONFIG_DIR") or host.config_home / "pypoetry"
    return [Path(folder, "config.toml")]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    document = next(map(toml.read, filter(Path.exists, _files(host))), {})
    tables: dict[tuple[str, ...], dict[str, bool]] = {
        (name,): {key: value for key, value in table.items() if isinstance(value, bool)}
        for name, table in document.items()
        if isinstance(table, dict)
    }
    given = host.variables(_SWITCHES).items()
    env = {name: value for name, value in given if value.lower() in ("true", "false", "1", "0")}
    return Setup(config=toml.spelled(tables, logins=False), env=env)


POETRY = Tool(
    "poetry",
    "poetry",
    f"{_SWITCHES}|POETRY_CONFIG_DIR",
    _files,
    ".config/pypoetry/config.toml",
    _ask,
)
