"""`claude-box doctor`: whether this machine can run a session, and the fix if not."""

import json
import os
from dataclasses import asdict

from claude_box.diagnostics.doctor import Health, examine
from claude_box.folders import Folders
from claude_box.text import plain


def doctor(as_json: bool) -> int:
    observations = list(examine(Folders.of_user(), os.environ))
    ok = all(each.health is not Health.FAILED for each in observations)
    if as_json:
        checks = [{**asdict(each), "ok": each.health is Health.OK} for each in observations]
        print(json.dumps({"ok": ok, "checks": checks}))
    else:
        width = max(len(each.name) for each in observations) + 2
        for each in observations:
            print(f"{each.health:<9}{each.name:<{width}}{plain(each.reason)}")
            for line in each.fix:
                print(f"{'':<9}  {plain(line)}")
    return 0 if ok else 1
