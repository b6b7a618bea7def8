"""`claude-box scan`: lists the secret-shaped files in the mounts."""

import json
import os
from dataclasses import asdict

from claude_box.folders import Folders
from claude_box.guards.scan import findings as scanner
from claude_box.launch.planning import make_plan
from claude_box.policy.request import Request
from claude_box.text import counted, plain, say, tilde


def scan(request: Request, everything: bool, as_json: bool) -> int:
    plan = make_plan(request, Folders.of_user(), os.environ, terminal=False)
    report = scanner.scan(plan.mounts, everything=everything)
    if as_json:
        _print_json(report)
    else:
        _print_table(report, everything)
    return 0 if report.complete and not report.findings else 1


def _print_json(report: scanner.ScanReport) -> None:
    print(json.dumps({"complete": report.complete, **asdict(report)}, default=os.fspath))


def _print_table(report: scanner.ScanReport, everything: bool) -> None:
    width = max((len(finding.kind) for finding in report.findings), default=0)
    for finding in report.findings:
        print(f"{finding.kind:{width}}  {plain(finding.path)}{'  (in git)' * finding.tracked}")
    found = f"{counted(len(report.findings), 'finding')} in {counted(report.files, 'file')}"
    say(found if everything else f"{found}; --all scans dependency folders too")
    if not report.complete:
        say(
            "the scan is incomplete: these folders could not be read",
            *(f"  {tilde(folder)}" for folder in report.unreadable),
        )
