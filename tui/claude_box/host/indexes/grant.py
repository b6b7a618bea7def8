"""Points the package tools in a box at the indexes that the user's own are set up for."""

import netrc
import os
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from claude_box.folders import Folders
from claude_box.host.indexes import injection
from claude_box.host.indexes.registries import TOOLS, hosts_of
from claude_box.host.indexes.tool import NoAnswer, TrustedHost
from claude_box.policy.layout import File, Grant
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan


def grants(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Iterator[Grant]:
    host = TrustedHost.without(untrusted_folders(plan.mounts), environ)
    origins = {rule.origin for rule in plan.network.allow}
    shown = [each.resolve() for each in plan.toolchains]  # These have the user's own files.
    urls, in_netrc = [], _netrc_logins(host)
    injects = plan.inject_index_credentials and not plan.index_credentials
    unseen: list[injection.Login] = []
    for group, tools in TOOLS.items():
        for tool in (tool for tool in tools if tool.is_configured(host)):
            try:
                setup = tool.setup(host, folders, logins=plan.index_credentials)
                found = []
                if injects and setup.has_login:
                    found = injection.logins_in(tool.setup(host, folders, logins=True))
            except NoAnswer:
                continue  # The plan has said so, if it allows this tool's group.
            if not (setup.config or setup.env or setup.more_files):
                continue
            urls += setup.configured
            hosts = ", ".join(hosts_of(setup.configured))
            summary = f"{tool.name} is set up for {hosts or 'its default index'}"
            notes = []
            unseen += found
            uses_netrc = any(urlsplit(url).hostname in in_netrc for url in setup.configured)
            if (setup.has_login and not found) or (uses_netrc and not injects):
                summary += ", with your login" if plan.index_credentials else ", without your login"
                if not plan.index_credentials and f"group {group}" in origins:
                    notes.append(_no_login(tool.name, injects))
            files = tuple(
                File(str(plan.home / path), text.encode(), writable=True)
                for path, text in {tool.config_in_box: setup.config, **setup.more_files}.items()
                if text and not any(map((plan.home / path).is_relative_to, shown))
            )
            yield Grant(f"{tool.name}-index", summary, files, setup.env, notes=tuple(notes))
    names = {urlsplit(url).hostname for url in urls}
    logins = {name: login for name, login in in_netrc.items() if name in names}
    if injects:
        for url in urls:
            if login := logins.get(urlsplit(url).hostname or ""):
                unseen += injection.login_for(url, *login)
        if unseen:
            yield injection.grant(unseen)
    elif logins and plan.index_credentials:
        content = os.fsencode(
            "".join(
                f"machine {name} login {_quoted(user)} password {_quoted(password)}\n"
                for name, (user, password) in logins.items()
            )
        )
        yield Grant(
            "netrc",
            f"your logins for {', '.join(logins)}",
            (File(str(plan.home / ".netrc"), content, writable=True),),
        )


def _no_login(tool: str, injects: bool) -> str:
    if injects:
        return f"{tool}'s index login cannot be injected; --index-credentials puts it in the box"
    return (
        f"{tool} has no index login in the box; --inject-index-credentials uses it unseen, "
        "and --index-credentials gives it"
    )


def _netrc_logins(host: TrustedHost) -> dict[str, tuple[str, str]]:
    file = host.environ.get("NETRC") or str(host.home / ".netrc")
    try:
        entries = netrc.netrc(file).hosts if os.path.isfile(file) and host.trusts(file) else {}
    except (OSError, ValueError, netrc.NetrcParseError):
        return {}
    return {name: (login, password or "") for name, (login, _, password) in entries.items()}


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"')
    return word if word == escaped and len(word.split()) == 1 else f'"{escaped}"'
