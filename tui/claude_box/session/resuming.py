"""Plans a session that goes on with an ended one's conversation, mounts, rules and copy."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from claude_box.agents.table import DEFAULT_AGENT, agent_flags, load_agent
from claude_box.config.items import without
from claude_box.config.layers import load_layers
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.policy.hosts import parse_rule
from claude_box.policy.origin import Resumed
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.policy.verdict import Verdict
from claude_box.session import actions
from claude_box.session.changes import copies, copy_settings
from claude_box.store import launch_file
from claude_box.store.launch_file import Launch
from claude_box.store.record import Record, State
from claude_box.text import tilde

_FILE_SETTINGS = ("workspace", "workspace_mode", "mounts", "read_only", "paths", "secrets")
_PICKS_A_CONVERSATION = ("--continue", "--resume", "--teleport", "--cloud")


def plan_resume(
    record: Record,
    folders: Folders,
    environ: Mapping[str, str],
    request: Request | None = None,
    *,
    terminal: bool,
) -> Plan:
    """`request` has what to add, such as a prompt or a budget. Raises ClaudeBoxError."""
    request = request or Request()
    _check_additions(request)
    record = actions.settled(copies.holder(record, folders), folders)
    launch = _launch_of(record, folders)
    if request.overrides.agent not in (None, record.agent):
        raise UsageError("resume runs the session's own agent, on its own conversation")
    base, notes = _settings(launch, request, folders)
    flags = agent_flags().not_overridden(launch.request.claude_flags, request.claude_flags)
    conversation = _kept_conversation(record, folders)
    flags += (f"--resume={conversation}",) if conversation else ()
    plan = make_plan(
        replace(
            request,
            profile=launch.request.profile,
            names_default=launch.request.names_default,
            base=base,
            overrides=replace(request.overrides, workspace=base.workspace),
            claude_flags=(*flags, *request.claude_flags),
            label=request.label or record.label,
        ),
        folders,
        environ,
        terminal=terminal,
    )
    _check_mounts(record, plan)
    if plan.origin:  # So that the next `resume` reads the profile in the same way.
        again = replace(plan.origin.request, without=(*launch.request.without, *request.without))
        plan = replace(plan, origin=plan.origin._replace(request=again))
    resumed = _resumed(record, request)
    allow = tuple(rule for rule in plan.network.allow if str(rule) not in resumed.revoked)
    notes += _notes(record, resumed, plan, has_conversation=bool(conversation))
    return replace(
        plan,
        resumes=resumed,
        network=plan.network._replace(allow=allow),
        notes=(*notes, *plan.notes),
    )


def _check_additions(request: Request) -> None:
    flags = (word.partition("=")[0] for word in request.claude_flags)
    if request.exec is not None or request.shell or set(flags) & set(_PICKS_A_CONVERSATION):
        raise UsageError("resume runs the session's own agent, on its own conversation")
    changes_files = any(getattr(request.overrides, n) not in (None, ()) for n in _FILE_SETTINGS)
    if changes_files or not request.takes_project_settings:
        raise UsageError(
            "resume keeps the session's own profile, mounts and rules for files",
            "To go on under others, start a session in its folder with -r.",
        )


def _launch_of(record: Record, folders: Folders) -> Launch:
    if record.problem:
        raise UsageError(record.problem)
    if record.state is State.RUNNING:
        raise UsageError(
            f"session {record.name} is still running",
            f"Join it: claude-box attach {record.id}"
            if record.terminal
            else f"Wait for it first: claude-box wait {record.id}",
        )
    if not record.runs_agent:
        raise UsageError(f"session {record.name} ran a command, so has no conversation to resume")
    try:
        return launch_file.load(record.folder)
    except FileNotFoundError:
        why = "an earlier claude-box or --exec started it, and did not keep its settings"
    except (OSError, ValueError) as error:
        why = f"{tilde(record.folder / launch_file.FILE_NAME)} cannot be read: {error}"
    raise UsageError(
        f"session {record.name} cannot be resumed: {why}",
        "Check this command for options that it lacks, and go on with it:",
        f"  {shlex.join((*_by_hand(record), *_last_written(record, folders)))}",
    )


def _by_hand(record: Record) -> Iterator[str]:
    yield from ("claude-box", "--profile", record.profile or "default", record.workspace)
    yield from () if record.agent is DEFAULT_AGENT else ("--agent", record.command)
    for mount in record.mounts[:1]:
        yield from () if mount.writable else ("--ro-workspace",)
    for mount in record.mounts[1:]:
        yield from ("--rw" if mount.writable else "--ro", f"{Path(mount.target).name}={mount.host}")
    yield "--resume"


def _last_written(record: Record, folders: Folders) -> list[str]:
    """List the id of the conversation last written during the session, if only one was.

    The agent's own picker leaves out those of headless runs.
    """
    kept = load_agent(record.command).conversations(folders, Path(record.workspace)).newest()
    found = [each.id for each in kept if record.started <= each.modified <= (record.ended or 0)]
    return found if len(found) == 1 else []


def _settings(launch: Launch, request: Request, folders: Folders) -> tuple[Profile, list[str]]:
    """Return the stored settings with what was left out of them, and notes on what is lacking."""
    notes, stored = [], launch.settings
    try:
        where = replace(launch.request, overrides=Profile(workspace=stored.workspace))
        now = without(load_layers(where, folders).profile, launch.request.without)
        now = now.merged(Profile(agent=stored.agent or DEFAULT_AGENT))
    except UsageError as error:
        now = Profile()
        notes.append(f"its profile's agent settings and `notify` are left out: {error.lines[0]}")
    env = {name: value for name in launch.from_profile if (value := now.env.get(name)) is not None}
    given = {*env, *request.overrides.env}
    if lacking := [n for n in (*launch.from_profile, *launch.from_flags) if n not in given]:
        notes.append(
            f"values are not stored, so the box lacks {', '.join(lacking)}; "
            f"give resume --env {lacking[0]}=VALUE"
        )
    if launch.had_arguments and not request.overrides.claude_args:
        notes.append("the arguments after -- are not stored, so they no longer apply")
    read_again = {name: getattr(now, name) for name in launch_file.READ_AGAIN}
    return replace(stored, env={**stored.env, **env}, **read_again), notes


def _kept_conversation(record: Record, folders: Folders) -> str | None:
    conversations = load_agent(record.command).conversations(folders, Path(record.workspace))
    conversation = conversations.checked_id(record.conversation or "")
    return conversation if conversation and conversations.first_message(conversation) else None


def _check_mounts(record: Record, plan: Plan) -> None:
    """A symlink on the way to a mount may have been pointed elsewhere since, even by the box."""
    earlier = {(mount.host, mount.writable) for mount in record.mounts}
    for mount in plan.mounts:
        if (str(mount.source), mount.writable) not in earlier:
            raise UsageError(
                f"{tilde(mount.spelled or mount.source)} now leads to {tilde(mount.source)}, "
                f"which session {record.name} did not have"
            )


def _resumed(record: Record, request: Request) -> Resumed:
    settings = copy_settings.load(record.folder)
    changes = (each for each in record.rules if not each.at_launch and not each.once)
    return Resumed(
        record.id,
        settings.tree if settings and settings.tree.is_dir() else None,
        tuple((each.verdict, parse_rule(each.rule, each.origin)) for each in changes),
        tuple(rule for rule in record.revoked if rule not in request.overrides.allow),
    )


def _notes(record: Record, resumed: Resumed, plan: Plan, has_conversation: bool) -> Iterator[str]:
    if not has_conversation:
        yield f"session {record.name} left no conversation, so this one starts a new one"
    if plan.copies and not resumed.copy:
        yield f"the copy of {record.name} was discarded, so this session gets a new one"
    for verdict, word in ((Verdict.ALLOW, "allowed"), (Verdict.DENY, "denied")):
        if rules := [str(rule) for given, rule in resumed.changes if given is verdict]:
            yield f"still {word}, as you said in that session: {', '.join(rules)}"
