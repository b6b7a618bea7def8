"""What a screen may ask of the app: the terminal, a notice, or the monitor."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from typing import TypeVar

from textual.app import App
from textual.screen import ModalScreen

from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.store.record import Record
from claude_box.terminal.signals import ENDINGS, Ended, Handler, handling, raise_ended
from claude_box.text import plain, say
from claude_box.ui.dialogs import Notice
from claude_box.ui.latest import outcome

Result = TypeVar("Result")


class BaseApp(App[None]):
    folders: Folders

    def open_monitor(self, session_id: str | None = None) -> None:
        """Show the sessions. The subclass does it, since it alone knows the screens."""
        raise NotImplementedError

    def attach(self, record: Record, notes: Iterable[str] = ()) -> None:
        """Give the terminal to the session until it ends or the user detaches."""
        from claude_box.control import client, messages

        def say_and_attach() -> messages.Exited | messages.Detached:
            for note in notes:
                say(note)
            return client.attach(record)

        last = self.lend_terminal(say_and_attach, "Could not attach")
        if isinstance(last, messages.Exited):
            self.notify(plain(f"{record.name} ended with status {last.status}"), markup=False)
        elif last and last.reason:
            self.notify(plain(f"Detached from {record.name}: {last.reason}"), markup=False)

    def lend_terminal(self, work: Callable[[], Result], failure: str) -> Result | None:
        """Run `work` with the TUI out of the way. An error is shown under the title `failure`."""
        # The event loop stands still, so a signal has to raise. Ctrl-C ends only the work.
        handlers: dict[signal.Signals, Handler] = dict.fromkeys(ENDINGS, raise_ended)
        handlers[signal.SIGINT] = signal.default_int_handler
        with self.suspend():
            # Textual does not take the terminal back if an exception leaves this block.
            try:
                with handling(handlers):
                    return work()
            except KeyboardInterrupt:
                return None
            except Ended as ended:
                self.exit(return_code=ended.code)
                return None
            except ClaudeBoxError as error:
                lines = error.lines
        self.tell(failure, *lines)
        return None

    def carry_out(self, failure: str, work: Callable[[], str | None]) -> None:
        """Run `work` in a thread, and say what it returns. An error gets the title `failure`."""

        async def run() -> None:
            done = await asyncio.to_thread(outcome, work)
            if not isinstance(done, ClaudeBoxError):
                if done:
                    self.notify(plain(done), markup=False)
            elif isinstance(self.screen, ModalScreen):  # Its owner expects it to stay on top.
                said = "\n".join(map(plain, (failure, *done.lines)))
                self.notify(said, severity="error", markup=False)
            else:
                self.tell(failure, *done.lines)

        self.run_worker(run())

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.notify(f"Sent to the terminal's clipboard: {plain(text)}", markup=False)

    def tell(self, title: str, *lines: str) -> None:
        self.push_screen(Notice(title, *lines))
