"""All that a box gets so that real projects work in it without configuration."""

from collections.abc import Mapping

from claude_box.folders import Folders
from claude_box.host import caches, ssh, system_settings, terminfo, tool_downloads, toolchains
from claude_box.policy.layout import TOOLS, Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import NetworkMode


def grants(
    plan: Plan, folders: Folders, environ: Mapping[str, str], uses_host_system: bool
) -> tuple[Grant, ...]:
    given = [Grant("own-commands", path=(f"{TOOLS}/bin",))]  # No toolchain may shadow these.
    if plan.toolchains and uses_host_system:
        given.append(toolchains.named(plan))
    elif plan.toolchains:
        note = "a container uses its image's tools, so it does not get the toolchains you named"
        given.append(Grant("named-toolchains", notes=(note,)))
    if plan.find_toolchains and uses_host_system:
        given.append(toolchains.found(plan, folders, environ))
    if uses_host_system:
        given += [system_settings.without_logins(), system_settings.certificates(environ)]
    given.append(toolchains.virtualenvs(plan))
    tools = [placement.target for grant in given for placement in grant.placements]
    given += [caches.grant(plan, folders, tools), ssh.grant(plan)]
    if plan.find_toolchains and uses_host_system:
        given.append(tool_downloads.programs(plan, folders, environ, tools))
    if plan.host_caches:
        given.append(tool_downloads.packages(plan, folders, environ))
    given += terminfo.grants(plan, environ, uses_host_system)
    if plan.ssh_agent:
        given.append(ssh.agent(environ))
    network = plan.network
    has_network = network.allow or network.host_ports or network.mode is not NetworkMode.ALLOWLIST
    # Tools file what they cache under the index that it came from, so offline they need it too.
    if has_network or plan.host_caches or caches.is_used(plan, folders):
        from claude_box.host.indexes import grant as indexes

        given += indexes.grants(plan, folders, environ)
    return tuple(given)
