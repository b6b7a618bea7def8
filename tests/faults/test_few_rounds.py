"""A few rounds of each part of `scripts/faults`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import account

pytestmark = pytest.mark.box


def faults(*arguments):
    command = [sys.executable, "-m", "tests.faults", "--jobs=1", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_signals_in_an_undo_lose_nothing():
    assert "4 in all" in faults("signals=4", "--only=undo")


def test_signals_in_a_snapshot_leave_nothing_behind():
    assert "2 in all" in faults("signals=2", "--only=snapshot")


def test_a_full_disk_in_an_apply_loses_nothing():
    account("root")
    assert "1 in all" in faults("disks=1", "--only=apply")


def test_totals_are_exact_after_a_flood_and_a_kill():
    assert '"denied": 900' in faults("requests=6000")
