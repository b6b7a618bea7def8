"""Photographs the TUI at work: real boxes, and the real Claude Code with a scripted model.

`scripts/screenshots` runs it. It has a scratch home and a network with only loopback.
"""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image

from claude_box.cli.commands.demo import staged
from claude_box.folders import Folders
from claude_box.ui.app import ClaudeBoxApp
from tests.support.isolation import enter_loopback_only_network
from tests.support.launcher import DOTENV, launching
from tests.support.machine import Machine, bundled_claude
from tests.support.model import Call, Model, bash
from tests.support.monitor import Viewer, monitoring

KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("OPENSSH PRIVATE KEY", "bWFk" * 17)
PROFILE = """\
network:
  allow: [github, docs.shop.test]
  deny: [tracker.example.net]
  hosts: {docs.shop.test: 127.0.0.1}
claude: {prompt: Add retries to the payment client}
"""
PAYMENTS = """\
import time

from shop.gateway import Declined, Unreachable, post

RETRIES = 0


def charge(order):
    return post("/charges", amount=order.total, card=order.card)
"""
RETRYING = """\
import time

from shop.gateway import Declined, Unreachable, post

RETRIES = 3


def charge(order):
    for attempt in range(RETRIES + 1):
        try:
            return post("/charges", amount=order.total, key=order.id)
        except Unreachable:
            time.sleep(2**attempt)
    raise Declined("the gateway did not answer")
"""
RETRIES, BREAKER = "Retry with a backoff", "Try a circuit breaker"
DEMO_STEPS = (
    ("", "HELD", "waits for your answer"),
    ("y", "Press j until"),
    ("j", "403 Forbidden"),
    ("jc", "NOTES.md"),
    ("j", "+RETRIES = 3"),
    ("U", "Undo Cancel"),
    ("y", "undone", "end the demo"),
)
"""The keys of each frame, and what it waits to show."""


def save_png(app, file, forbidden=()):
    svg = app.export_screenshot(title="claude-box").replace("&#160;", " ")
    shown = "".join(re.findall(r">([^<]*)</text>", svg))
    for path in map(str, forbidden):
        assert path not in shown, f"{file} would show {path}"
    # Rich lays text out for a web font. At this size DejaVu Sans Mono has the same advance.
    svg = svg.translate(str.maketrans("⎿⏵", "└▸"))  # Claude Code's, which the font lacks.
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    svg = svg.replace("font-family: Fira Code, monospace", "font-family: DejaVu Sans Mono")
    svg = svg.replace("font-size: 20px", "font-size: 20.264px")
    subprocess.run(["rsvg-convert", "--output", file], input=svg.encode(), check=True)


def furnish(machine):
    sources = {f"src/{name}.py": "" for name in ("cart", "orders", "stock")}
    files = {"src/payments.py": PAYMENTS, ".gitignore": ".env\ndeploy/\n", **sources}
    shop = machine.folder("code/shop", {".env": DOTENV, "deploy/id_ed25519": KEY, **files})
    commit = "git -c user.name=Ada -c user.email=ada@shop.test commit -qm first"
    machine.shell(f"git init -q && git add . && {commit}", cwd=shop)
    npmrc = "//packages.shop.test/:_authToken=t8Kc2Wx6Pn4Zs9Gv1Mq7\n"
    machine.folder("reference", {"api.md": "Charges can be retried.\n", ".npmrc": npmrc})
    machine.folder("notes", {"ideas.md": ""})
    machine.write(".config/claude-box/profiles/shop.yaml", PROFILE)
    # The launcher shows where Claude Code comes from.
    installed = shutil.copy(bundled_claude(), machine.folder(".local/bin"))
    (machine.root / "bin/claude").unlink()
    (machine.root / "bin/claude").symlink_to(installed)
    return shop


def script(model):
    test = "def test_a_charge_is_retried(gateway):\n    assert gateway.calls == 2\n"
    model.script(
        Call("Read", file_path="/workspace/src/payments.py"),
        Call("Write", file_path="/workspace/src/payments.py", content=RETRYING),
        Call("Write", file_path="/workspace/tests/test_retries.py", content=test),
        bash("printf 'test:\\n\\tpytest -q\\n' > Makefile; rm src/stock.py"),
        "Done.",
        when=RETRIES,
    )
    model.script(bash("seq 31 > src/breaker.py"), "Done.", when=BREAKER)
    model.script(
        Call("Read", file_path="/mnt/reference/api.md"),
        bash("curl -s docs.shop.test/retries"),
        bash("for try in 1 2 3; do curl -sf https://tracker.example.net; done; true"),
        Call("Read", file_path="/etc/shadow"),
        Call("Read", file_path="/workspace/src/payments.py"),
        Call("Write", file_path="/workspace/src/payments.py", content=RETRYING),
        ["Retries are in. I will check the changelog.", bash("curl -s https://cdn.example.org")],
    )


async def photograph(machine, shop, save):
    notes = machine.home / "notes"
    for label, command in (("lint", "exit 1"), ("docs", "sleep 300")):
        machine.run("--detach", "--label", label, "--exec", command, notes)
    reader = ("--watch", ".env", "--exec", "cat .env >/dev/null; sleep 300")
    machine.run("--detach", "--label", "audit", *reader, shop)
    arguments = ("--profile", "shop", "--mask", ".env", "--ro", machine.home / "reference")
    async with launching(*arguments, shop, notes) as user:
        await user.settled()
        await user.press("2", "end", "space", "space", "1", "down")
        await user.settled()
        await user.see("2 running")
        save(user.app, "launcher")
        user.launcher.change(user.launcher.draft.with_request(detach=True))
        await user.press("enter")
        await user.see("claude-box › sessions")
        viewer = Viewer(user.pilot)
        await viewer.see("HELD", "cdn.example.org")
        await viewer.see("curl -s https://cdn")
        await viewer.pilot.pause(1)
        save(user.app, "monitor")
        await viewer.press("2", "]", "+")
        await viewer.pilot.resize_terminal(120, 24)
        await viewer.see("/etc/shadow")
        save(user.app, "activity")


async def photograph_changes(machine, shop, save, env):
    """Two agents work on copies of the project, and one's work is about to be applied."""
    for label, prompt in (("breaker", BREAKER), ("retries", RETRIES)):
        done = machine.run("--copy", "--label", label, "-p", prompt, cwd=shop, env=env)
        assert done.returncode == 0, done.stderr
    async with monitoring(Folders.of_user(), size=(120, 32)) as viewer:
        await viewer.see_row("retries", "unapplied")
        await viewer.press("c")
        await viewer.see("M src/payments.py")
        await viewer.press("j")
        await viewer.see("+RETRIES = 3")
        save(viewer.app, "changes")
    for label in ("breaker", "retries"):
        machine.run("discard", "--yes", label)
        machine.run("rm", label)


async def film_demo(root, target):
    """Follows the demo's captions, and joins a frame of each step."""
    frames = []
    with staged(root) as demo:
        app = ClaudeBoxApp(demo.request, demo.folders, demo.session.id, tour=True)
        async with app.run_test(size=(110, 28)) as pilot:
            await pilot.pause()
            viewer = Viewer(pilot)
            await viewer.see("DENY ×3")
            for key, *shown in DEMO_STEPS:
                await viewer.press(*key)
                for text in shown:
                    await viewer.see(text)
                await pilot.pause(1)
                save_png(app, root / "frame.png")
                frames.append(Image.open(root / "frame.png").convert("RGB"))
    first, *rest = frames
    first.save(target / "demo.gif", save_all=True, append_images=rest, duration=2500, loop=0)


def main(target):
    enter_loopback_only_network()
    with contextlib.closing(Machine()) as machine:
        model, docs = Model(port=4000), Model(port=80)
        docs.routes["/retries"] = lambda request: (200, "Retry up to three times. " * 400)
        script(model)
        os.environ.clear()
        os.environ.update({**machine.env, **model.env, "COLUMNS": "60", "LINES": "24"})
        private = (machine.root.name, Path(__file__).parents[2], sys.prefix)

        def save(app, name):
            save_png(app, target / f"{name}.png", private)

        shop = furnish(machine)
        asyncio.run(film_demo(machine.folder("demo"), target))
        asyncio.run(photograph_changes(machine, shop, save, model.env))
        asyncio.run(photograph(machine, shop, save))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
