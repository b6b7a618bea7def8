"""The process that takes a running session's checkpoints, and looks for losses between them.

As a thread of the supervisor it would compete with the event loop, and the supervisor's forks
would inherit its locks.
"""

import gc
import os

from claude_box.folders import Folders
from claude_box.launch.child_process import Parent


def serve(parent: Parent, folders: Folders, workspace: str, session: str) -> None:
    gc.disable()  # Imports make many objects and no garbage.
    # The supervisor imports this module only to name it, and its launch should not wait for more.
    from claude_box.session.changes.job_runner import run_jobs

    gc.freeze()
    gc.enable()
    run_jobs(parent, folders, workspace, session)
    os._exit(0)  # The session's exit would wait 50 ms for the interpreter's teardown.
