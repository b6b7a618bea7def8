"""Runs sessions that are recorded, and reads their changes as a script would."""

import json


def recorded(machine, *args, script):
    """Runs a script with snapshots. Returns the session's id, and what claude-box said."""
    done = machine.run("--snapshot", *args, "--exec", f"set -e; {script}")
    assert done.returncode == 0, done.stdout + done.stderr
    return machine.sessions()[0]["id"], done.stderr


def changed(machine, session, *args, **options):
    """Each changed path's status."""
    done = machine.run("diff", session, "--json", *args, **options)
    assert done.returncode == 0, done.stderr
    return {each["path"]: each["status"] for each in json.loads(done.stdout)["changes"]}


def undo(machine, session, *args, **options):
    done = machine.run("undo", session, "--yes", *args, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def stored(machine):
    """Every byte of every snapshot."""
    files = machine.state.glob("workspaces/*/snapshots/*/*")
    return b"".join(path.read_bytes() for path in files)
