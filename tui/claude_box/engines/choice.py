"""Picks the engine for a plan, and says which engines work on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from claude_box.engines.diagnosis import OutOfDescriptors, naming_a_full_table
from claude_box.engines.interface import Engine, Meanwhile
from claude_box.errors import BoxError, UsageError
from claude_box.policy.plan import Plan
from claude_box.policy.profile import EngineName

if TYPE_CHECKING:
    from claude_box.engines.container.engine import ContainerEngine

CONTAINER_ENGINES = (EngineName.PODMAN, EngineName.DOCKER)
ENGINES = (EngineName.BUBBLEWRAP, *CONTAINER_ENGINES)
"""In the order that `auto` tries them."""


class ImageMissing(BoxError):
    """The engine works, but claude-box's own image has not been built for it."""

    def __init__(self, engine: EngineName, passed_over: tuple[str, ...] = ()) -> None:
        super().__init__(
            f"{engine} does not have the claude-box image yet",
            *(f"  not {line}" for line in passed_over),
            f"Build it: claude-box build --engine {engine}",
        )
        self.engine, self._passed_over = engine, passed_over

    def __reduce__(self) -> tuple[type["ImageMissing"], tuple[object, ...]]:
        """A detached supervisor's errors are pickled."""
        return type(self), (self.engine, self._passed_over)


class EngineStatus(NamedTuple):
    name: EngineName
    version: str | None
    problem: str | None
    """Why it does not work, and the fix, on one line. None if it works."""


def choose(plan: Plan, meanwhile: Meanwhile = lambda: None) -> tuple[Engine, tuple[str, ...]]:
    """The engine that will run the plan, and what to tell the user about the choice.

    `meanwhile` may be called while a trial box is being made.
    """
    if plan.engine is EngineName.BUBBLEWRAP and plan.image:
        raise UsageError("bubblewrap runs no image", "Use --image with --engine podman or docker.")
    untrusted = tuple(mount.source for mount in plan.mounts)
    passed_over: list[str] = []
    unbuilt: list[ImageMissing] = []
    for name in ENGINES if plan.engine is EngineName.AUTO else (plan.engine,):
        if name is EngineName.BUBBLEWRAP and plan.image:
            passed_over.append(f"{name}: it runs no image")
            continue
        try:
            return _ready(name, plan, untrusted, meanwhile), _notes(name, passed_over)
        except BoxError as error:
            if plan.engine is name or isinstance(error, OutOfDescriptors):
                raise
            if isinstance(error, ImageMissing):
                unbuilt.append(ImageMissing(name, tuple(passed_over)))
            passed_over.append(f"{name}: {_one_line(error)}")
    if unbuilt:
        raise unbuilt[0]
    raise BoxError("no engine works here", *(f"  {line}" for line in passed_over))


def survey_engines(untrusted: tuple[Path, ...] = ()) -> list[EngineStatus]:
    """Each engine, tried now. One that only lacks its image works: a launch offers the build."""
    return [_status(name, (*untrusted, *_likely_workspace())) for name in ENGINES]


def builder(wanted: EngineName) -> "ContainerEngine":
    """The engine to build the image for."""
    if wanted is EngineName.BUBBLEWRAP:
        raise UsageError("bubblewrap needs no image", "Build with --engine podman or docker.")
    problems = []
    for name in CONTAINER_ENGINES if wanted is EngineName.AUTO else (wanted,):
        engine = _container(name, _likely_workspace())
        try:
            engine.check()
            return engine
        except BoxError as error:
            if name is wanted:
                raise
            problems.append(f"  {_one_line(error)}")
    raise BoxError("no container engine works here", *problems)


def _likely_workspace() -> tuple[Path, ...]:
    """The folder to distrust when there is no plan: the current one, if a box could mount it."""
    try:
        here = Path.cwd()
    except FileNotFoundError:
        return ()
    return (
        () if Path.home().is_relative_to(here) or Path("/usr/bin").is_relative_to(here) else (here,)
    )


def _status(name: EngineName, untrusted: tuple[Path, ...]) -> EngineStatus:
    engine = (
        _bubblewrap(untrusted) if name is EngineName.BUBBLEWRAP else _container(name, untrusted)
    )
    try:
        with naming_a_full_table():
            return EngineStatus(name, engine.check(), None)
    except BoxError as error:
        return EngineStatus(name, None, _one_line(error))


@naming_a_full_table()
def _ready(
    name: EngineName, plan: Plan, untrusted: tuple[Path, ...], meanwhile: Meanwhile
) -> Engine:
    if name is EngineName.BUBBLEWRAP:
        engine = _bubblewrap(untrusted, plan, meanwhile)
        engine.check()
        return engine
    container = _container(name, untrusted, plan)
    container.check()
    if not container.has_image():
        raise ImageMissing(name)
    return container


def _bubblewrap(
    untrusted: tuple[Path, ...], plan: Plan | None = None, meanwhile: Meanwhile = lambda: None
) -> Engine:
    from claude_box.engines.bubblewrap import Bubblewrap

    return Bubblewrap(untrusted, plan.limits if plan else None, meanwhile)


def _container(
    name: EngineName, untrusted: tuple[Path, ...], plan: Plan | None = None
) -> "ContainerEngine":
    from claude_box.engines.container.engine import ContainerEngine

    return ContainerEngine(name, untrusted, plan)


def _notes(chosen: EngineName, passed_over: list[str]) -> tuple[str, ...]:
    return tuple(f"using {chosen}, not {line}" for line in passed_over)


def _one_line(error: BoxError) -> str:
    first, *rest = (line.strip() for line in error.lines)
    return " ".join((f"{first.rstrip('.')}.", *rest)) if rest else first
