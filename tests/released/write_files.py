"""Has the first release write `files/`. Run it by name: pytest tests/released/write_files.py"""

import shutil

from tests.released.first_release import FILES, install
from tests.support.machine import bundled_claude
from tests.support.model import bash

STORED = ("session.json", "events.jsonl", "ending.json", "taint/*.json")


def test_write_files(one_machine, model, http_server, terminals):
    machine = one_machine
    machine.program = install(machine)
    shop = machine.folder(
        "shop", {"customers.csv": "ada\n", ".env": "API_TOKEN=k8Zq2LmX9vB4nR7t\n"}
    )
    options = ("--watch", "customers.csv", "--allow", "*.example.org:8443", "--env", "MODE=test")
    limits = ("--timeout", "1h", "--ro", machine.folder("docs"))
    assert machine.run("profile", "save", "shop", *options, *limits).returncode == 0

    def lift_floor():
        machine.run("allow", "agent", "docs.test")
        return "Done."

    fetch = f"curl -s {http_server.url}; curl -s http://other.test/"
    model.script(bash(fetch), bash("cat customers.csv"), lift_floor)
    flags = ("--profile", "shop", *http_server.allowed, "--label", "agent", "-p", "go")
    assert machine.run(shop, *flags, env=model.env).returncode == 0
    script = r"printf '\033[31mred\033[0m caf\303\251\n'; exit 3"
    assert terminals(machine, shop, "--label", "screen", "--exec", script).wait() == 3
    machine.run("stop", "screen")

    shutil.rmtree(FILES, ignore_errors=True)
    config = machine.home / ".config/claude-box"
    for name, folder, patterns in (
        ("config", config, ["*.yaml"]),
        ("state", machine.state, STORED),
    ):
        for file in (each for pattern in patterns for each in folder.rglob(pattern)):
            copy = FILES / name / "claude-box" / file.relative_to(folder)
            if file.parent.name == "taint":  # Its folder is named after the workspace's path.
                copy = FILES / "taint" / file.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = file.read_text().replace(str(machine.home), "/home/ada")
            copy.write_text(text.replace(str(bundled_claude()), "/usr/local/bin/claude"))
