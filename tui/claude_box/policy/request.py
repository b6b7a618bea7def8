"""A request for a session, as the command line or the launcher states it."""

from dataclasses import field

from claude_box.frozen import Frozen
from claude_box.policy.profile import Profile


class Request(Frozen):
    """A launch as the user asked for it, before profiles are read."""

    profile: str = "default"
    """A name or a file."""
    overrides: Profile = field(default_factory=Profile)
    """What the flags say, laid over the profile."""
    print: bool = False
    """Claude Code runs headless. Its prompt is `overrides.prompt`, or else stdin."""
    claude_flags: tuple[str, ...] = ()
    """Claude Code's own flags from before `--`, each one word: `--continue`, `--resume=ID`."""
    exec: str | None = None
    shell: bool = False
    label: str | None = None
    detach: bool = False
    names_default: bool = False
    """`--profile default` was given, which is not the same as giving no profile."""
    without: tuple[str, ...] = ()
    """What is taken out of the profile, as `config.items` spells it."""
    base: Profile | None = None
    """For `resume`: the session's own settings, in place of all that the profile's name gives."""

    @property
    def takes_project_settings(self) -> bool:
        return self.profile == "default" and not self.names_default
