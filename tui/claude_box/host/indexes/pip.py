"""pip's indexes."""

import contextlib
import json
import sys
from pathlib import Path

from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_VARIABLES = r"PIP_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|TRUSTED_HOST|CONFIG_FILE)"

# No pip command prints the options in effect, or the host that its default index serves files
# from. A Python without pip still has the copy that it puts into virtualenvs.
_QUESTION = """
import glob, json, os, sys
sys.path += glob.glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl")
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options = create_command("install").parse_args([])[0]
print(json.dumps({
    "default": PyPI.simple_url,
    "files": "https://" + PyPI.file_storage_domain,
    "index-url": [options.index_url],
    "extra-index-url": options.extra_index_urls,
    "find-links": options.find_links,
    "trusted-host": options.trusted_hosts,
}))
"""


def _files(host: TrustedHost) -> list[Path]:
    shared = (*host.config_dirs, host.config_home)
    files = [Path(folder, "pip/pip.conf") for folder in shared]
    files += [Path("/etc/pip.conf"), host.home / ".pip/pip.conf"]
    return files + [Path(named) for named in [host.environ.get("PIP_CONFIG_FILE")] if named]


def _answer(host: TrustedHost, env: dict[str, str]) -> str:
    if python := host.program("python3"):
        with contextlib.suppress(OSError):
            return host.output([str(python), "-IBc", _QUESTION], env)
    # Someone who uses only uv may have no pip, except beside claude-box.
    return host.output([sys.executable, "-IBc", _QUESTION], env)


def default_urls(host: TrustedHost) -> list[str]:
    """The default index, and the host that it serves files from."""
    answer = json.loads(_answer(host, {"PIP_CONFIG_FILE": "/dev/null"}))
    return [answer["default"], answer["files"]]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    answer = json.loads(_answer(host, host.variables(_VARIABLES)))
    default, files = answer.pop("default"), answer.pop("files")
    if answer["index-url"] == [default]:
        answer["index-url"] = []
    options = {
        key: [word for word in words if is_web(word) or key != "find-links"]
        for key, words in answer.items()
    }
    configured = [word for words in options.values() for word in words if is_web(word)]
    urls = configured if options["index-url"] else [*configured, default]
    if any(without_logins(url).rstrip("/") == default for url in urls):
        urls = [*urls, files]
    lines = [f"{key} = {' '.join(words)}\n" for key, words in options.items() if words]
    config = "".join(["[global]\n", *lines]) if lines else ""
    stripped = without_logins(config)
    return Setup(urls, configured, config if logins else stripped, has_login=stripped != config)


PIP = Tool("pip", "python3", _VARIABLES, _files, ".config/pip/pip.conf", _ask)
