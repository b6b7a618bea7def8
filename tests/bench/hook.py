"""How long a tool call waits for its verdict, as a process in the box sees it."""

from claude_box.policy.plan import HOOK_PORT
from tests.bench.figures import Figure
from tests.bench.projects import small_project

_CALLS = 500
_ASK = f"""
import http.client, json, statistics, time
samples = []
for call in range({_CALLS}):
    path = "/etc/shadow" if call % 2 else f"/workspace/src/module_{{call % 50}}.py"
    hook = dict(hook_event_name="PreToolUse", cwd="/workspace", tool_use_id=f"call{{call}}")
    body = json.dumps(dict(hook, tool_name="Read", tool_input=dict(file_path=path))).encode()
    start = time.perf_counter()
    supervisor = http.client.HTTPConnection("127.0.0.1", {HOOK_PORT})
    supervisor.request("POST", "/", body, {{"content-type": "application/json"}})
    reply = supervisor.getresponse().read()
    samples.append(time.perf_counter() - start)
    supervisor.close()
    assert b"deny" in reply if call % 2 else reply == b"{{}}", reply
print(statistics.median(samples) * 1000)
"""


def verdict_latency(machine, rounds):
    project = small_project(machine)
    machine.write(project / "ask.py", _ASK)
    done = machine.run("--exec", "python3 ask.py", cwd=project)
    if done.returncode:
        raise SystemExit(f"The hook did not answer as it should:\n{done.stderr}")
    yield Figure(f"a tool call's verdict, median of {_CALLS}", float(done.stdout), "ms", 5)
