"""All that answers a running box and its user: gateway, hooks, tool policy and control socket.

None of it is needed to make the box, so the supervisor imports this module while the engine works.
"""

import contextlib
from collections.abc import Iterator

from claude_box.engines.interface import Box, Process, Stdio
from claude_box.errors import BoxError
from claude_box.gateway.hooks import HookServer
from claude_box.launch.assembly import Assembly
from claude_box.launch.blueprint import Blueprint
from claude_box.launch.box_gateway import gateway_for
from claude_box.policy.plan import HOOK_PORT
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Answer, Question
from claude_box.session.clients.server import ControlServer
from claude_box.session.host_rules import HostRules
from claude_box.session.journal import Journal
from claude_box.session.prompting import Prompter
from claude_box.session.shutdown import Shutdown
from claude_box.session.stdio.frontends import Frontend
from claude_box.session.token_count import count_tokens, describe_usage
from claude_box.session.tool_policy import ToolPolicy


class Services:
    """The control socket calls the methods of `clients.handlers.Handlers`."""

    def __init__(
        self, blueprint: Blueprint, journal: Journal, frontend: Frontend, shutdown: Shutdown
    ) -> None:
        self._blueprint, self._journal = blueprint, journal
        self._frontend, self._shutdown = frontend, shutdown
        self.tool_policy = ToolPolicy(blueprint, journal)
        console, activity = frontend.console, self.tool_policy.activity
        self._prompter = Prompter(console, activity, journal)
        if console:
            console.on_typed = activity.see_keys
            activity.quiet_seconds = lambda: console.quiet_seconds
        self.control = ControlServer(journal.record, self, console)
        if blueprint.workload.is_agent:  # The gateway would import it once the box is waiting.
            import claude_box.gateway.broker_server  # noqa: F401

    async def start(self, assembly: Assembly, box: Box, running: contextlib.AsyncExitStack) -> None:
        """Serve the box's sockets until `running` is closed."""
        self._box = box
        self.gateway = gateway = gateway_for(assembly, self._on_questions)
        running.push_async_callback(gateway.close)
        gateway.budget = count_tokens(self._blueprint, self._journal)
        self.rules = HostRules(self._blueprint, gateway, self._journal)
        await gateway.start(box.listeners, box.new_socket, box.redirect)
        hooks = HookServer(self.tool_policy.answer, self.tool_policy.missed_a_hook, gateway.log)
        await hooks.start(box.listeners[HOOK_PORT])
        running.callback(hooks.close)
        floors = (gateway.raise_floor, gateway.lower_floor)
        self.tool_policy.start(box.read_link, assembly.guard_set.drain, *floors)

    def describe_usage(self) -> str | None:
        return describe_usage(self._journal.record)

    @property
    def suspends_client(self) -> bool:
        return self._blueprint.workload.suspends_client

    def stop(self) -> None:
        self._shutdown.stop()

    def rename(self, label: str) -> None:
        self._journal.update(label=label)
        self._journal.save()

    async def prompt(self, text: str) -> None:
        await self._prompter.send(text)

    def untaint(self) -> tuple[Taint, ...]:
        return self.tool_policy.untaint()

    def answer(self, connection: int, answer: Answer) -> None:
        self.rules.answer(connection, answer)

    @contextlib.contextmanager
    def room_for_exec(self) -> Iterator[None]:
        if reason := self.gateway.exec_quota.take():
            raise BoxError(f"no room for another `exec`, because {reason}", "End one first.")
        try:
            yield
        finally:
            self.gateway.exec_quota.give_back()

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process:
        return await self._box.spawn(command, stdio)

    def _on_questions(self, questions: tuple[Question, ...]) -> None:
        self._journal.update(questions=questions)
        self.tool_policy.activity.hold(bool(questions))
        self._frontend.ask(questions)
