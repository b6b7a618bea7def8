"""Sends signals into claude-box, fills its disks and floods it, and checks that nothing is lost."""

import argparse
import compileall
import multiprocessing
import os
import pwd
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import claude_box
from tests.faults.aiming import DISKS, SIGNALS
from tests.faults.flood import run_flood
from tests.faults.rounds import Batch, run_batch
from tests.faults.sessions import Session
from tests.faults.transactions import Apply, Undo
from tests.support.isolation import enter_loopback_only_network
from tests.support.machine import ORDINARY_USER

PARTS = {"signals": 300, "disks": 60, "requests": 100_000}
OPERATIONS = {
    stage.partition(":")[0]: operation
    for operation in (Session, Apply, Undo)
    for stage in operation.stages
}


def batches(part, count, options):
    """Share the count between the operations, and between root and an ordinary account."""
    has_account = os.getuid() == 0 and any(each[0] == ORDINARY_USER for each in pwd.getpwall())
    users = (None, ORDINARY_USER) if has_account else (None,)
    shares = [(name, user) for user in users for name in options.only or OPERATIONS]
    for number, (name, user) in enumerate(shares):
        stages = tuple(each for each in OPERATIONS[name].stages if each.startswith(name))
        faults, seed = SIGNALS if part == "signals" else DISKS, f"{options.seed} {part} {number}"
        if share := len(range(number, count, len(shares))):
            yield Batch(OPERATIONS[name], stages, faults, share, seed, user)


def report(tallies, faults):
    """Print where the faults landed, and return what went wrong."""
    hits, shown = (sum(each, Counter()) for each in list(zip(*tallies, strict=True))[:2])
    print(f"{'landed in':24}", *(f"{each:>9}" for each in (*faults, "all", "showed")))
    for stage in (each for kind in (Session, Apply, Undo) for each in kind.stages):
        here = [hit for hit in hits.elements() if hit.stage == stage]
        counts = [sum(hit.fault == fault for hit in here) for fault in faults]
        showed = sum(shown[hit] for hit in set(here))
        print(f"{stage:24}", *(f"{each:9}" for each in (*counts, len(here), showed)))
    victims = Counter(hit.victim for hit in hits.elements() if hit.victim)
    print(f"{hits.total()} in all", *(f"{n} to a {role}" for role, n in victims.items()), sep="; ")
    return [problem for tally in tallies for problem in tally.problems]


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    usual = " ".join(f"{part}={count}" for part, count in PARTS.items())
    parser.add_argument("parts", nargs="*", metavar="PART[=COUNT]", help=f"default: {usual}")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--only", action="append", choices=OPERATIONS, help="an operation")
    parser.add_argument("--jobs", type=int, default=3, help="processes at once (default: 3)")
    options, counts = parser.parse_args(), {}
    for part, _, count in (each.partition("=") for each in options.parts or PARTS):
        if part not in PARTS or (count and not (count.isdecimal() and int(count))):
            parser.error(f"choose from {usual}, with any count above 0")
        counts[part] = int(count or PARTS[part])
    if "disks" in counts and os.getuid() != 0:
        parser.error("`disks` mounts small disks, so it needs root; name the other parts")
    if options.jobs < 1:
        parser.error("--jobs is at least 1")
    return counts, options


def main():
    counts, options = parse_options()
    enter_loopback_only_network()
    # An installed package has its byte code, and a checkout may not.
    compileall.compile_dir(Path(claude_box.__file__).parent, quiet=1)
    # A run in the background or under nohup ignores these, and claude-box would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    began, problems = time.monotonic(), []
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        flood = "requests" in counts and pool.submit(run_flood, counts.pop("requests"))
        parts = {part: pool.map(run_batch, batches(part, counts[part], options)) for part in counts}
        for part, tallies in parts.items():
            print(f"\n{part}")
            problems += report(list(tallies), SIGNALS if part == "signals" else DISKS)
        if flood:
            figures, more = flood.result()
            print("\nrequests", *figures, sep="\n")
            problems += more
    print(*(f"FAULT {problem.splitlines()[0]}" for problem in problems), sep="\n")
    print(f"{len(problems)} faults, with seed {options.seed}, in {time.monotonic() - began:.0f} s")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
