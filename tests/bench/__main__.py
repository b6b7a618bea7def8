"""Runs the benchmarks in a network with only loopback, and prints each figure with its target."""

import argparse
import compileall
import contextlib
import sys
from functools import partial
from pathlib import Path

import claude_box
from tests.bench import (
    changes,
    growth,
    hook,
    idle,
    inspection,
    job,
    launch,
    model,
    scan,
    sessions,
    terminal,
    tui,
    tunnels,
)
from tests.bench.figures import HEADING
from tests.support.isolation import enter_loopback_only_network
from tests.support.machine import Machine

ROWS = {
    "start": launch.small_project,
    "start-large": launch.large_project,
    "memory": launch.idle_memory,
    "job": job.five_calls,
    "flood": terminal.flood,
    "keys": terminal.keys,
    "model": model.against_direct,
    "gateway": tunnels.against_squid,
    "inspection": inspection.against_mitmproxy,
    "scan": scan.against_fd,
    "scan-deep": scan.against_detect_secrets,
    "snapshot": partial(changes.snapshots, 10_000),
    "snapshot-large": partial(changes.snapshots, 100_000),
    "copy": partial(changes.copies, 10_000),
    "copy-large": partial(changes.copies, 100_000),
    "first-frame": tui.first_frame,
    "log": tui.long_log,
    "row": tui.row_latency,
    "hook": hook.verdict_latency,
    "growth": growth.ten_times,
    "sessions": sessions.at_default_limits,
    "idle": idle.processor_use,
}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=9, help="for each median (default: 9)")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds is at least 1")

    enter_loopback_only_network()
    # An installed package has its byte code, and a checkout may not.
    compileall.compile_dir(Path(claude_box.__file__).parent, quiet=1)
    print(HEADING)
    all_hit = True
    for name in options.rows or ROWS:
        with contextlib.closing(Machine()) as machine:
            for figure in ROWS[name](machine, options.rounds):
                print(f"{name:14} {figure}", flush=True)
                all_hit &= figure.is_hit
    return 0 if all_hit else 1


if __name__ == "__main__":
    sys.exit(main())
