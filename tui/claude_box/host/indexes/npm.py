"""npm's registries and switches."""

import json
import os
import re
import tempfile
from pathlib import Path

from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_VARIABLES = r"(?i:npm_config_(registry|@.+:registry|userconfig|globalconfig|prefix))"
_LOGIN = re.compile(r"^[ \t]*(//\S+:(?:_authToken|_auth|_password|username))[ \t]*=(.*)$", re.M)

# Such as ignore-scripts, which npm and pnpm obey. No token is a switch or so short a number.
_SWITCH = re.compile(
    r"^[ \t]*(?!otp)([a-z][a-z-]*)[ \t]*=[ \t]*(true|false|\d{1,6})[ \t\r]*$", re.M
)


def _files(host: TrustedHost) -> list[Path]:
    named = {name.lower(): value for name, value in host.variables(_VARIABLES).items()}
    files = [named.get("npm_config_globalconfig"), "/etc/npmrc"]
    if node := host.program("node"):
        files.append(str(Path(os.path.realpath(node)).parent.with_name("etc") / "npmrc"))
    files.append(named.get("npm_config_userconfig") or str(host.home / ".npmrc"))
    return [Path(file) for file in files if file]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    npm = host.program("npm")
    if npm is None:
        return Setup()
    text = "\n".join(file.read_text("utf-8-sig") for file in _files(host) if file.exists())
    # npm fills in ${NAME} from its environment. Those that its options are made of stay out.
    mentioned = set(re.findall(r"\$\{(\w+)\??\}", text)) - {"NODE_OPTIONS", "NODE_PATH"}
    env = host.variables("|".join((_VARIABLES, *mentioned)))
    with tempfile.TemporaryDirectory() as cache:  # Every npm command writes a log there.
        question = ["config", "list", "--json", "--no-update-notifier", f"--cache={cache}"]
        answer = json.loads(host.output([str(npm), *question], env))
    registries = {
        key: without_logins(url)
        for key, url in answer.items()
        if re.fullmatch(r"(@\S+:)?registry", key) and is_web(url)
    }
    urls = list(registries.values())
    is_set = re.search(r"^\s*registry\s*=", text, re.M) or host.variables(
        "(?i:npm_config_registry)"
    )
    if not is_set:
        registries.pop("registry", None)
    lines = [f"{key}={url}\n" for key, url in registries.items()]
    lines += [f"{key}={value}\n" for key, value in _SWITCH.findall(text)]
    hosts = tuple("//" + url.split("/")[2] + "/" for url in urls)
    found = [(key, value.strip()) for key, value in _LOGIN.findall(text) if key.startswith(hosts)]
    if logins:
        for key, value in found:
            filled = re.sub(r"\$\{(\w+)\??\}", lambda name: env.get(name[1], ""), value)
            lines.append(f"{key}={filled}\n")
    configured = list(registries.values())
    return Setup(urls, configured, "".join(lines), has_login=bool(found and configured))


NPM = Tool("npm", "npm", _VARIABLES, _files, ".npmrc", _ask)
