"""`claude-box doctor`: whether this machine can run a session, and the fix if not."""

import json
import os
from dataclasses import asdict

from claude_box.agents.health import Health
from claude_box.diagnostics.doctor import check_machine
from claude_box.folders import Folders
from claude_box.policy.profile import AgentName
from claude_box.text import plain


def doctor(as_json: bool, agent: AgentName | None) -> int:
    results = list(check_machine(Folders.of_user(), os.environ, agent))
    ok = all(each.health is not Health.FAILED for each in results)
    if as_json:
        checks = [{**asdict(each), "ok": each.health is Health.OK} for each in results]
        print(json.dumps({"ok": ok, "checks": checks}))
    else:
        width = max(len(each.name) for each in results) + 2
        for each in results:
            print(f"{each.health:<9}{each.name:<{width}}{plain(each.reason)}")
            for line in each.fix:
                print(f"{'':<9}  {plain(line)}")
    return 0 if ok else 1
