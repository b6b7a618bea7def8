"""What the keys do to a session. A dialog acts on the one it names, wherever the cursor is."""

from collections.abc import Callable, Sequence
from functools import partial

from claude_box.config import values
from claude_box.control import client
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.launch.planning import SHELL
from claude_box.session import actions
from claude_box.session.changes import copies
from claude_box.store.record import Record
from claude_box.text import counted, say, tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Busy, Confirm
from claude_box.ui.prompts import Ask, AskText

_REMOVED = "kept output and snapshots are deleted"


def stop(app: BaseApp, record: Record) -> None:
    effect = "Everything in its box ends. Its log and conversation are kept."
    _confirm(app, "Stop", record.name, (*_which(record), effect), partial(client.stop, record))


def remove(app: BaseApp, record: Record) -> None:
    effect = f"Its log, {_REMOVED}. Its conversation is kept."
    work = partial(copies.remove, record, app.folders)
    _confirm(app, "Remove", record.name, (*_which(record), effect), work)


def remove_all(app: BaseApp, ended: Sequence[Record]) -> None:
    def work() -> str:
        kept = [error for _, error in actions.remove(ended, app.folders) if error]
        if kept:
            said = f"Removed {len(ended) - len(kept)}, and kept {len(kept)}:"
            raise ClaudeBoxError(said, *(line for error in kept for line in error.lines))
        return f"Removed {counted(len(ended), 'session')}"

    effect = (
        f"Their logs, {_REMOVED}, so their changes can no longer be undone. "
        "Conversations are kept, and so is a session with work that is only in its copy."
    )
    names = (f"{each.id}  {each.project}  {each.title or ''}" for each in ended)
    _confirm(app, "Remove", counted(len(ended), "ended session"), (effect, "", *names), work)


def rename(app: BaseApp, record: Record) -> None:
    def named(label: str | None) -> None:
        if label and label != record.label:
            work = partial(actions.rename, record, label, app.folders)
            app.carry_out(f"Could not rename {record.name}", work)

    hints = ["The label is shown as its title, and commands take it in place of the id."]
    app.push_screen(
        Ask(f"Rename {record.name}", hints, _label, record.label or "", suggested=True), named
    )


def send(app: BaseApp, record: Record) -> None:
    def work(prompt: str) -> str:
        try:
            client.send(record, prompt)
        except ClaudeBoxError as error:
            raise ClaudeBoxError(*error.lines, "", "You wrote:", *prompt.split("\n")) from error
        return f"Sent to {record.name}"

    def written(prompt: str | None) -> None:
        if prompt:
            app.carry_out(f"Could not send to {record.name}", partial(work, prompt))

    app.push_screen(AskText(f"Send a prompt to {record.name}", _which(record)[:-1], str), written)


def resume(app: BaseApp, record: Record) -> None:
    from claude_box.ui.monitor import resuming  # It brings the engines and the gateway.

    app.push_screen(busy := Busy(f"Resume {record.name}", "Making the box…"))
    app.run_worker(resuming.resume(app, record, busy))


def open_shell(app: BaseApp, record: Record) -> None:
    def work() -> int:
        say(f"a shell in {record.name}. Type exit to go back.")
        return client.exec_in(record, SHELL, terminal=True)

    app.lend_terminal(work, f"Could not open a shell in {record.name}")


def _label(text: str) -> str:

    try:
        return str(values.LABEL.read(text))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _which(record: Record) -> list[str]:
    place = f" in {tilde(record.workspace)}" * bool(record.workspace)
    return [f"Session {record.id}{place}", *filter(None, [record.topic]), ""]


def _confirm(
    app: BaseApp, verb: str, what: str, lines: Sequence[str], work: Callable[[], str | None]
) -> None:
    def answered(yes: bool | None) -> None:
        if yes:
            app.carry_out(f"Could not {verb.lower()} {what}", work)

    app.push_screen(Confirm(f"{verb} {what}?", *lines, verb=verb), answered)


BY_NAME: dict[str, Callable[[BaseApp, Record], None]] = {
    "attach": BaseApp.attach,
    "resume": resume,
    "send": send,
    "shell": open_shell,
    "rename": rename,
    "stop": stop,
    "remove": remove,
}
