"""Scans each folder as a project of its own, and prints every finding and the totals.

On ordinary projects, read the findings to count the false ones. On a folder that holds only
secret files, the number of files with a finding is the number found.
"""

import argparse
import time
from pathlib import Path

from claude_box.guards.scan import deep, findings
from claude_box.policy.mounts import Mount


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.bench.scan_findings", description=__doc__
    )
    parser.add_argument("folders", nargs="+", metavar="FOLDER", type=Path)
    parser.add_argument("--deep", action="store_true", help="instead of the scan of a launch")
    options = parser.parse_args()
    if missing := [folder for folder in options.folders if not folder.is_dir()]:
        parser.error(f"{missing[0]} is not a folder")

    scan = deep.scan if options.deep else findings.scan
    began = time.process_time()
    reports = [scan([Mount(folder.resolve(), "/workspace", True)]) for folder in options.folders]
    seconds = time.process_time() - began
    found = [finding for report in reports for finding in report.findings]
    for each in found:
        print(f"{each.kind:14} {each.host_path}{f':{each.line}' if each.line else ''}")
    print(
        f"findings in {len({each.host_path for each in found}):,}"
        f" of {sum(report.files for report in reports):,} files;"
        f" {sum(report.unread for report in reports):,} went by name alone;"
        f" {sum(report.samples for report in reports):,} samples were left out;"
        f" {seconds:.2f} s of CPU time"
    )


if __name__ == "__main__":
    main()
