"""The image that a container starts from: looking it up, and building claude-box's own."""

import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from claude_box.engines import system
from claude_box.engines.container.client import Client, quoted
from claude_box.errors import BoxError
from claude_box.folders import shipped
from claude_box.policy.profile import EngineName

OWN_IMAGE = "claude-box"


@dataclass(frozen=True)
class Image:
    name: str
    env: Mapping[str, str]
    volumes: tuple[str, ...]

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.env["PATH"].split(":")) if self.env.get("PATH") else system.PATH


def find_image(client: Client, name: str) -> Image | None:
    """Look up an image that the engine already has. Nothing is ever pulled."""
    done = client.ask("image", "inspect", "--format", "{{json .Config}}", "--", name)
    if done.returncode != 0:
        if any(words in done.stderr.lower() for words in ("no such image", "image not known")):
            return None
        raise BoxError(f"{client.name} cannot look up the image {name}", *quoted(done.stderr))
    config = json.loads(done.stdout) or {}
    env = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
    return Image(name, env, tuple(path.rstrip("/") for path in config.get("Volumes") or ()))


def build_image(client: Client, base: str | None) -> None:
    """Build claude-box's own image. The engine shows its progress on stderr."""
    folder = shipped("container")
    command = [
        *(client.program, "build", "--tag", OWN_IMAGE, "--file", str(folder / "Containerfile")),
        # A company's proxy, which the package manager needs, is often on the host's loopback.
        "--network=host",
        # A cached layer would keep the packages as old as the last build's.
        "--no-cache",
        *(("--layers=false",) if client.name is EngineName.PODMAN else ("--force-rm",)),
        *(("--build-arg", f"BASE={base}") if base else ()),
        str(folder),
    ]
    if subprocess.call(command, stdout=sys.stderr, env=client.env, cwd="/") != 0:
        raise BoxError(
            f"{client.name} could not build the image",
            "If it could not fetch the base, name a Debian or Ubuntu image with --base.",
        )
