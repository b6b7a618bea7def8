"""The arguments of `podman run` and `docker run`.

Whatever an engine's configuration could loosen is spelled out, even where it is the default.
"""

import os
from collections.abc import Iterator

from claude_box.engines import system
from claude_box.engines.container.abilities import Abilities
from claude_box.engines.container.image import Image
from claude_box.engines.container.mounts import ContainerMounts
from claude_box.engines.interface import BoxSpec
from claude_box.errors import BoxError
from claude_box.policy.layout import TOOLS, Bind, Scratch, is_within
from claude_box.policy.plan import Limits
from claude_box.policy.profile import EngineName

ENTRY_POINT = f"{TOOLS}/entrypoint.py"
MEETING = f"{TOOLS}/meeting"
"""The folder where the entry point waits for the supervisor."""
SOCKET = "socket"

_ALWAYS = (
    *("--rm", "--interactive", "--pull=never", "--sig-proxy=false", "--log-driver=none"),
    *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only", "--network=none"),
    *("--ipc=private", "--cgroupns=private", "--no-healthcheck", f"--hostname={system.HOSTNAME}"),
    # The entry point is the init. Behind another one, the box could stop it and live on.
    *("--init=false", "--workdir=/", "--entrypoint=python3"),
)
_PODMAN = (
    *("--pid=private", "--uts=private", "--env-host=false", "--http-proxy=false"),
    *("--read-only-tmpfs=false", "--image-volume=ignore", "--systemd=false"),
)


def container_name(spec: BoxSpec) -> str:
    return f"claude-box-{spec.name.removeprefix('claude-box-')}"


def run_arguments(
    spec: BoxSpec, mounts: ContainerMounts, abilities: Abilities, image: Image, *, relabel: bool
) -> list[str]:
    words = ["run", f"--name={container_name(spec)}", *_ALWAYS]
    if abilities.engine is EngineName.PODMAN:
        words += _PODMAN
    if abilities.has_dead_manager:  # Or the runtime asks the system's manager, which refuses.
        words.insert(0, "--cgroup-manager=cgroupfs")
    words += _user(abilities)
    words += _limits(spec.limits, abilities)
    if min(spec.ports, default=1024) < 1024:
        words.append("--sysctl=net.ipv4.ip_unprivileged_port_start=0")
    if abilities.selinux and not relabel:
        words.append("--security-opt=label=disable")
    for mount in mounts.mounted:
        if isinstance(mount, Scratch):
            words.append(_scratch(mount, abilities))
        else:
            words.append(_bind(mount, abilities, label=abilities.selinux and relabel))
    # An image's PATH may lead into the workspace, where a box could have left a `python3`.
    in_image = [
        folder
        for folder in image.path
        if os.path.isabs(folder)
        and not any(is_within(os.path.normpath(folder), bind.target) for bind in mounts.binds)
    ]
    words.append(f"--env=PATH={':'.join(in_image)}")
    # -I and -S: no file of the box's, and none of the image's packages, is imported.
    return [*words, "--", image.name, "-ISB", "-Xutf8", ENTRY_POINT, f"{MEETING}/{SOCKET}"]


def _user(abilities: Abilities) -> Iterator[str]:
    uid, gid = abilities.user
    yield f"--user={uid}:{gid}"
    if abilities.engine is EngineName.DOCKER:
        yield "--userns=host"  # A daemon that remaps ids would give the files to another user.
    elif abilities.rootless:
        yield f"--userns=keep-id:uid={uid},gid={gid}"
    else:
        # What keep-id does, which rootful podman refuses: the user's id is the host's root.
        for option, own in (("--uidmap", uid), ("--gidmap", gid)):
            yield from (f"{option}={own}:0:1", f"{option}=0:1:{own}")
            yield f"{option}={own + 1}:{own + 1}:65536"


def _limits(limits: Limits, abilities: Abilities) -> Iterator[str]:
    if limits.memory and "memory" in abilities.limits:
        yield f"--memory={limits.memory}"
        if "swap" in abilities.limits:
            yield f"--memory-swap={limits.memory}"  # Memory and swap together, so no swap.
    if "pids" in abilities.limits:
        yield f"--pids-limit={limits.pids or -1}"


def _scratch(scratch: Scratch, abilities: Abilities) -> str:
    uid, gid = abilities.user
    own = "U,notmpcopyup" if abilities.engine is EngineName.PODMAN else f"uid={uid},gid={gid}"
    target = _spelled(scratch.target, abilities, ":")
    return f"--tmpfs={target}:rw,exec,nosuid,nodev,mode=755,{own}"


def _bind(bind: Bind, abilities: Abilities, *, label: bool) -> str:
    source = os.path.realpath(bind.source)
    # Containers may read /usr as it is, and engines refuse to relabel it.
    label = label and not is_within(source, "/usr")
    if label and abilities.engine is EngineName.DOCKER:  # Its --mount takes no label.
        paths = (_spelled(path, abilities, ":") for path in (source, bind.target))
        return f"--volume={':'.join(paths)}:{'rw' if bind.writable else 'ro'},z"
    fields = [
        *("type=bind", f"source={_spelled(source, abilities)}"),
        f"target={_spelled(bind.target, abilities)}",
        *(() if bind.writable else ("readonly",)),
        *(("relabel=shared",) if label else ()),
    ]
    return "--mount=" + ",".join(map(_csv_field, fields))


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\n') else text


def _spelled(path: str, abilities: Abilities, separators: str = "") -> str:
    """Return the path, or refuse one that the engine would mount under another name."""
    if any(c in separators or c == "\r" or "\ud800" <= c <= "\udfff" for c in path):
        raise BoxError(
            f"{abilities.engine} cannot mount a path with this name: {path}",
            "Rename it, or use --engine bubblewrap.",
        )
    return path
