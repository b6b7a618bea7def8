"""A trusted `.claude-box.yaml` opens a real box, and what a box writes there opens nothing."""


def test_a_box_cannot_change_the_projects_settings_unnoticed(one_machine, http_server):
    shop = one_machine.folder("shop")

    def run(script):
        return one_machine.run("--exec", script, cwd=shop)

    fetch, widen = f"curl -sf {http_server.url}", "echo 'secrets: show' >> .claude-box.yaml"
    assert ".claude-box.yaml" in run(widen).stderr  # A new file raises an alert.
    refused = run(fetch)
    assert refused.returncode != 0 and "not trusted" in refused.stderr

    (shop / ".claude-box.yaml").unlink()
    assert one_machine.run("project", "save", *http_server.allowed, cwd=shop).returncode == 0
    allowed = run(f"{fetch} && ! {widen}")  # An untracked file is read-only.
    assert allowed.returncode == 0 and "settings from .claude-box.yaml" in allowed.stderr

    one_machine.shell("git init -q && git add .", cwd=shop)
    changed = run(widen)
    assert changed.returncode == 0 and "claude-box trust" in changed.stderr
    refused = run(fetch)
    assert refused.returncode != 0 and "changed since you trusted it" in refused.stderr
