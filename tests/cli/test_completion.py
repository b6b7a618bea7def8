"""Completion, by pressing Tab in the real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest

from tests.support.machine import CLAUDE_BOX
from tests.support.servers import wait_for

# Once the script is loaded, a function stands in for the program and records the finished line.
RECORD = """claude-box() {
  if [[ $1 == --complete ]]; then command claude-box "$@"; else (IFS='|'; echo "$*" >> ~/lines); fi
}"""
SET_UP = {
    "bash": f"source <(claude-box completion bash)\n{RECORD}",
    "zsh": f"autoload -U compinit; compinit -uD; source <(claude-box completion zsh)\n{RECORD}",
    "fish": """claude-box completion fish | source
function claude-box
  if test $argv[1] = --complete; command claude-box $argv
  else; string join '|' -- $argv >> ~/lines; end
end""",
}
START = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}

TYPED = {
    "veri": "verify",
    "profile sa": "profile|save",
    "--ro-w": "--ro-workspace",
    "--engine pod": "--engine|podman",
    "--engine=pod": "--engine=podman",
    "--profile shop-": "--profile|shop-backend",
    "--profile ./te": "--profile|./team.yaml",
    "--allow gi": "--allow|github",
    "--ro refe": "--ro|reference notes",
    "scan --all refe": "scan|--all|reference notes",
    "logs nigh": "logs|nightly run",
    "logs x --format sq": "logs|x|--format|squid",
    "why conn": "why|connect",
}


@pytest.mark.parametrize("shell", SET_UP)
@pytest.mark.box
def test_tab_completes_commands_options_profiles_sessions_and_folders(one_machine, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    machine = one_machine
    shop = machine.folder("shop", {"reference notes/a": "", "refereed.txt": "", "team.yaml": ""})
    machine.write(".config/claude-box/profiles/shop-backend.yaml", "")
    machine.folder(".local/share/fish/generated_completions")  # Or fish reads every manual page.
    machine.write("set-up", SET_UP[shell] + "\necho >> ~/lines\n")
    (machine.root / "bin/claude-box").symlink_to(CLAUDE_BOX)
    assert machine.run("--label", "nightly run", "--exec", "true", cwd=shop).returncode == 0
    lines = machine.write("lines", "")

    keyboard, terminal = pty.openpty()
    options = machine.options(cwd=shop, stdin=terminal, stdout=terminal, stderr=terminal)
    process = subprocess.Popen(["setsid", "-c", shell, *START[shell], "-i"], **options)

    def enter(keys):
        def recorded():
            while select.select([keyboard], [], [], 0)[0]:
                if b"\x1b[0c" in os.read(keyboard, 65536):
                    os.write(keyboard, b"\x1b[?62c")  # fish 4 waits for the terminal to answer.
            return lines.read_text().splitlines()

        lines.write_text("")
        os.write(keyboard, keys.encode() + b"\n")
        return wait_for(recorded)[0].removesuffix("/")

    try:
        enter("source ~/set-up")
        assert {typed: enter(f"claude-box {typed}\t") for typed in TYPED} == TYPED
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
