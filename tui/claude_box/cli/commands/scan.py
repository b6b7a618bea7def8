"""`claude-box scan`: lists the secret-shaped files in the mounts."""

import json
import os
from dataclasses import asdict

from claude_box.folders import Folders
from claude_box.guards.scan import deep
from claude_box.guards.scan import findings as scanner
from claude_box.guards.scan.parallel import ParallelWalk
from claude_box.launch.planning import make_plan
from claude_box.policy.request import Request
from claude_box.text import counted, plain, say, tilde


def scan(request: Request, everything: bool, is_deep: bool, as_json: bool) -> int:
    plan = make_plan(request, Folders.of_user(), os.environ, terminal=False)
    if is_deep:
        report = deep.scan(plan.mounts, everything=everything)
    else:
        report = scanner.scan(plan.mounts, everything=everything, walk=ParallelWalk)
    if as_json:
        _print_json(report)
    else:
        _print_table(report, everything)
    return 0 if report.complete and not report.findings else 1


def _print_json(report: scanner.ScanReport) -> None:
    def without_none(fields: list[tuple[str, object]]) -> dict[str, object]:
        return {name: value for name, value in fields if value is not None}

    fields = asdict(report, dict_factory=without_none)
    print(json.dumps({"complete": report.complete, **fields}, default=os.fspath))


def _print_table(report: scanner.ScanReport, everything: bool) -> None:
    width = max((len(each.kind) for each in (*report.findings, *report.listed)), default=0)
    for findings, remark in ((report.findings, ""), (report.listed, "  (no secret seen)")):
        for each in findings:
            place = plain(each.path) + (f":{each.line}" if each.line else "")
            print(f"{each.kind:{width}}  {place}{'  (in git)' * each.tracked}{remark}")
    found = f"{counted(len(report.findings), 'finding')} in {counted(report.files, 'file')}"
    say(found if everything else f"{found}; --all scans dependency folders too")
    if report.unread:
        say(f"{counted(report.unread, 'untracked file')} went by name alone; --deep reads them")
    if report.samples:
        files = counted(report.samples, "file")
        say(f"{files} of tests, examples, manuals or logs may hold passwords; --all lists them")
    if not report.complete:
        say(
            "the scan is incomplete: these folders could not be read",
            *(f"  {tilde(folder)}" for folder in report.unreadable),
        )
