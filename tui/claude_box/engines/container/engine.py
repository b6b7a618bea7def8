"""podman and Docker as engines: the same box, with an image in place of the host's system."""

from functools import cached_property
from pathlib import Path

from claude_box.engines import system
from claude_box.engines.container.abilities import Abilities, find_abilities
from claude_box.engines.container.arguments import ENTRY_POINT, MEETING, run_arguments
from claude_box.engines.container.box import ContainerBox, Recipe
from claude_box.engines.container.client import Client
from claude_box.engines.container.image import OWN_IMAGE, Image, build_image, find_image
from claude_box.engines.container.mounts import arrange, mount_points
from claude_box.engines.diagnosis import naming_a_full_table
from claude_box.engines.interface import BoxSpec, Meanwhile, Shortfall, Stdio
from claude_box.errors import BoxError
from claude_box.folders import shipped
from claude_box.policy.layout import Bind, File, Placement, Scratch
from claude_box.policy.plan import Limits, Plan
from claude_box.policy.profile import EngineName
from claude_box.text import tilde


class ContainerEngine:
    uses_host_system = False

    def __init__(
        self, name: EngineName, untrusted: tuple[Path, ...] = (), plan: Plan | None = None
    ) -> None:
        self.name = name
        self._client = Client(name, untrusted)
        self._image_name = plan.image if plan and plan.image else OWN_IMAGE
        self._limits = plan.limits if plan else Limits()
        self._relabel = plan.selinux_label if plan else True

    @cached_property
    def _abilities(self) -> Abilities:
        return find_abilities(self._client)

    @cached_property
    def _image(self) -> Image | None:
        return find_image(self._client, self._image_name)

    @property
    def shortfalls(self) -> tuple[Shortfall, ...]:
        return self._abilities.shortfalls(self._limits)

    def check(self) -> str:
        return self._abilities.version

    def has_image(self) -> bool:
        """False if claude-box's own is not built yet. A user's that is missing is a BoxError."""
        return (self._image if self._image_name == OWN_IMAGE else self._require_image()) is not None

    def build(self, base: str | None) -> None:
        build_image(self._client, base)

    def command_line(self, spec: BoxSpec) -> list[str]:
        return [self._client.program, *self._recipe(spec).arguments]

    @naming_a_full_table()
    def start(
        self, spec: BoxSpec, stdio: Stdio, meanwhile: Meanwhile = lambda: None
    ) -> ContainerBox:
        box = ContainerBox(self._client, self._abilities, self._recipe(spec))
        try:
            box.make(stdio, meanwhile)
        except BaseException as error:
            box.close()
            if isinstance(error, OSError):
                raise BoxError(f"{self.name} could not make a box: {error}") from error
            raise
        return box

    def _require_image(self) -> Image:
        if self._image is None:
            raise BoxError(
                f"{self.name} does not have the image {self._image_name}",
                f"Build it, or fetch it: {self.name} pull {self._image_name}",
            )
        return self._image

    def _recipe(self, spec: BoxSpec) -> Recipe:
        image, meeting = self._require_image(), spec.folder / "meeting"
        placements = (
            *self._system(spec.home, image),
            *spec.placements,
            File(ENTRY_POINT, (shipped("container") / "entrypoint.py").read_bytes()),
            Bind(meeting, MEETING, writable=True),
        )
        mounts = arrange(placements, spec.folder, mount_points())
        arguments = run_arguments(spec, mounts, self._abilities, image, relabel=self._relabel)
        shortfalls = self._abilities.shortfalls(spec.limits)
        if mounts.unlinked:
            paths = ", ".join(tilde(link.target) for link in mounts.unlinked)
            reason = f"{paths} is not a path in the box: a link there would hide the image's files"
            shortfalls += (Shortfall("host-paths", reason),)
        env = self._environment(spec, image)
        return Recipe(spec, mounts, env, image.name, arguments, meeting, shortfalls)

    def _system(self, home: str, image: Image) -> tuple[Placement, ...]:
        """The files and folders that replace what the engine would copy in or keep on disk."""
        return (
            *map(Scratch, (*image.volumes, "/dev/shm")),
            *system.own_parts(home, *self._abilities.user, "/bin/sh"),
        )

    def _environment(self, spec: BoxSpec, image: Image) -> dict[str, str]:
        name = system.identity()[0]
        path = ":".join((*spec.path, *image.path))
        env = {**image.env, "PATH": path, "USER": name, "LOGNAME": name}
        if self._abilities.user[0] == 0:
            env["IS_SANDBOX"] = "1"  # Without it, Claude Code will not skip prompts as uid 0.
        return {**env, **spec.env}
