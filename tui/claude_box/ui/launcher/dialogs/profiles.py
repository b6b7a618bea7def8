"""The dialog that previews the profiles, chooses one, and edits, copies, renames or deletes it."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from claude_box.config import managing
from claude_box.config.editing import edit_profile
from claude_box.config.effects import Stake, effect_lines
from claude_box.config.profiles import Profiles
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.text import tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Confirm, Page, as_text
from claude_box.ui.prompts import Ask, Choice, Choose, Menu
from claude_box.ui.theme import BAD, WARNING

_STYLES = {Stake.TAKES: BAD, Stake.WIDENS: WARNING, Stake.OTHER: ""}


def by_stake(lines: Iterable[tuple[Stake, str]]) -> list[Content]:
    return [
        Content.styled(text, _STYLES[stake] if text.startswith(" ") else "bold")
        for stake, text in lines
    ]


class ProfileChooser(Choose[str]):
    """Dismisses with a name. `changed` gets a profile's old name and its new one, if it has one."""

    BINDING_GROUP_TITLE = "Launcher: profiles"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "edit", tooltip="Open the profile in your editor"),
        Binding("c", "copy", "copy", tooltip="Copy the profile"),
        Binding("n", "rename", "rename", tooltip="Rename the profile"),
        Binding("d", "delete", "delete", tooltip="Delete the profile"),
        Binding("J", "scroll(1)", show=False, key_display="J K", tooltip="Scroll the preview"),
        Binding("K", "scroll(-1)", show=False),
    ]

    def __init__(
        self, folders: Folders, current: str, changed: Callable[[str, str | None], None]
    ) -> None:
        super().__init__("Profile", self._menu)
        self._profiles = Profiles(folders)
        self._current, self._changed = current, changed
        self._selected: str | None = None
        self._preview = Static()

    def body(self) -> ComposeResult:
        yield from super().body()
        with Page(can_focus=False, id="preview"):
            yield self._preview

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        name = self._selected = self.choices[event.option_index].value
        try:
            profile, files = self._profiles.for_launch(name)
        except ClaudeBoxError as error:
            self._preview.update(as_text(error.lines).stylize(BAD))
        else:
            lines = by_stake(effect_lines(profile)) or [Content("It adds nothing to a plain box.")]
            bases = ", ".join(each.stem for each in files[1:])
            origin = tilde(files[0]) if self._profiles.own(name) else "Built in"
            heading = as_text([origin + (f"; extends {bases}" if bases else "")])
            self._preview.update(Content("\n").join([heading, *lines]))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("rename", "delete"):
            return bool(self._selected and self._profiles.own(self._selected))
        return action not in ("edit", "copy") or self._selected is not None

    def action_scroll(self, pages: int) -> None:
        self.query_one(Page).scroll_relative(y=3 * pages, animate=False)

    def action_edit(self) -> None:
        name = str(self._selected)
        work = partial(edit_profile, self._profiles, name)
        if cast(BaseApp, self.app).lend_terminal(work, "Could not save"):
            self._done(name, name, select=name)

    def action_copy(self) -> None:
        name = str(self._selected)
        copy = partial(managing.copy_profile, self._profiles, name)

        def copied(file: Path | None) -> None:
            if file:
                self._done(file.stem, file.stem, select=file.stem)

        ask = Ask(f"Copy {name}", ["The copy's name."], copy, f"{name}-copy", suggested=True)
        self.app.push_screen(ask, copied)

    def action_rename(self) -> None:
        name = str(self._selected)
        rename = partial(managing.rename_profile, self._profiles, name)
        hints = ["Your profiles that extend it follow the new name."]
        self.app.push_screen(
            Ask(f"Rename {name}", hints, rename, name, suggested=True),
            lambda file: self._done(name, file.stem, select=file.stem) if file else None,
        )

    def action_delete(self) -> None:
        name = str(self._selected)

        def delete(yes: bool | None) -> None:
            if not yes:
                return
            try:
                kept = managing.delete_profile(self._profiles, name)
            except ClaudeBoxError as error:
                cast(BaseApp, self.app).tell("Could not delete", *error.lines)
            else:
                self.notify(f"Deleted. Its text is kept in {tilde(kept)}", markup=False)
                self._done(name, name if name in self._profiles.names() else None, select=None)

        file = tilde(self._profiles.find(name))
        self.app.push_screen(Confirm(f"Delete the profile {name}?", file, verb="Delete"), delete)

    def _done(self, old: str, new: str | None, select: str | None) -> None:
        if self._current == old:
            self._current = new or "default"
        self._changed(old, new)
        self.run_worker(self.fill(select))

    def _menu(self) -> Menu[str]:
        return Menu(
            [
                Choice(each.name, each.name, each.description, each.name == self._current)
                for each in self._profiles.list()
            ]
        )
