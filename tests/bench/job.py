"""A headless job of five tool calls, against the same Claude Code with no box."""

import contextlib

from tests.bench import projects
from tests.bench.figures import Figure, interleaved
from tests.bench.processes import cost
from tests.support.machine import bundled_claude
from tests.support.model import Call, Model, bash

_FILES = 500
_PROMPT = "Make the client retry"
_BARE = {
    "IS_SANDBOX": "1",  # Without it, root may not skip the prompts.
    # As in a box. Requests that cannot be answered here would only slow the peer.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


def five_calls(machine, rounds):
    project = projects.repository(machine, _FILES)
    with contextlib.closing(Model()) as model:

        def job(command, workspace, env):
            machine.write(project / "client.py", "RETRIES = 0\n")
            (project / "test_client.py").unlink(missing_ok=True)
            calls = _calls(workspace)
            model.script(*calls, "It retries three times.")
            milliseconds, _ = cost(machine, [*command, "-p", _PROMPT], project, env=env)
            results = model.results[-len(calls) :]
            if any(each.is_error for each in results) or not (project / "test_client.py").exists():
                raise SystemExit(f"The job went wrong: {results}")
            return milliseconds

        bare = [bundled_claude(), "--dangerously-skip-permissions"]
        ours, theirs = interleaved(
            rounds,
            lambda: job(machine.program, "/workspace", model.env),
            lambda: job(bare, project, model.env | _BARE),
        )
    if "+RETRIES = 3" not in machine.run("diff", machine.sessions()[0]["id"]).stdout:
        raise SystemExit("The job's changes were not recorded.")
    yield Figure("five tool calls, with snapshots", ours, "ms", 1.2, "bare", theirs)


def _calls(workspace):
    client = f"{workspace}/client.py"
    return (
        bash("grep -rl RETRIES --include='*.py' ."),
        Call("Read", file_path=client),
        Call("Edit", file_path=client, old_string="RETRIES = 0", new_string="RETRIES = 3"),
        Call("Write", file_path=f"{workspace}/test_client.py", content="import client\n"),
        bash("git status --short"),
    )
