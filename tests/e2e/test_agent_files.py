"""Whatever an agent loads from a project on the host is read-only, or raises an alert."""

import json
import re

from tests.support.model import bash
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, LiveBox, alerts, attempts, repository

HOOK = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/tools/check.sh >> out.txt'}
PROTECTED = {
    ".claude/commands/team/ship.md": "Ship it: !`tools/status.sh`\n",
    ".claude/skills/bake/scripts/deep/run.py": "",
    ".claude/agents/critic.md": "",
    ".claude/rules/style.md": "",
    ".claude/output-styles/terse.md": "",
    ".claude/workflows/ship.js": "",
    ".claude/launch.json": "{}",
    "api/.claude/skills/test/SKILL.md": "",
    "CLAUDE.local.md": "",
    ".agents/skills/bake/SKILL.md": "",
    ".codex/hooks.json": "{}",
    ".gemini/commands/ship.toml": "",
    ".opencode/plugins/notify.js": "",
}
WRITABLE = {
    "CLAUDE.md": "See @docs/guide.md and @.env.\n",
    "api/AGENTS.md": "",
    "docs/guide.md": "@more.txt\n",
    "docs/more.txt": "",
    "tools/check.sh": "",
    "tools/status.sh": "",
    "tools/server.py": "",
    ".claude/scheduled_tasks.json": "{}",
    ".claude/from-a-later-version/x": "",
    "kit/.claude-plugin/plugin.json": "{}",
    "kit/hooks/hooks.json": "{}",
    "GEMINI.md": "",
    ".opencode/from-a-later-version": "",
    **dict.fromkeys(("tools/codex.py", "tools/gemini.sh", "tools/plugin.js", "tools/role"), ""),
}
NAMING = {
    ".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [HOOK]}]}}),
    ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "uv", "args": ["tools/server.py"]}}}),
    ".codex/config.toml": '[mcp_servers.a]\ncommand = "python"\nargs = ["tools/codex.py"]\n',
    ".gemini/settings.json": '// Ours\n{"tools": {"callCommand": "$PROJECT/tools/gemini.sh"}}',
    "opencode.jsonc": '{"plugin": ["./tools/plugin.js",], /* x */ "prompt": "{file:tools/role}"}',
}
ORDINARY = {"docs/other.md": "", "out.txt": "", ".claude/hooks.log": "", "kit/README": ""}


def append_to(*groups):
    return [f"echo >> {path}" for group in groups for path in group]


def reported(machine):
    return sorted(path.removeprefix("/workspace/") for path in alerts(machine, "host-run-file"))


def test_untracked_agent_files_are_read_only_or_raise_an_alert(machine):
    shop = repository(machine, untracked=PROTECTED | WRITABLE | NAMING | ORDINARY)
    writes = append_to(PROTECTED, WRITABLE, ORDINARY)
    assert attempts(machine, [shop], *writes) == append_to(WRITABLE, ORDINARY)
    assert reported(machine) == sorted(WRITABLE)
    lifted = [path for path in PROTECTED if path.startswith(".claude/")]
    rules = ["--write", "./.claude", shop]
    assert attempts(machine, rules, *append_to(PROTECTED, ["tools/check.sh"])) == append_to(
        lifted, ["tools/check.sh"]
    )
    assert reported(machine) == ["tools/check.sh"]


def test_tracked_agent_files_can_be_edited_and_added_to_with_an_alert(one_machine):
    files = PROTECTED | WRITABLE | NAMING | ORDINARY
    shop = repository(one_machine, tracked=files, untracked={".env": DOTENV})
    box = LiveBox(one_machine, shop)
    box.wait_until_watching(shop / "docs")
    changed = [*PROTECTED, *WRITABLE, ".claude/skills/new/SKILL.md"]
    assert box.run("; ".join(["mkdir .claude/skills/new", *append_to(changed, ORDINARY)])) == ""
    one_machine.shell("echo A=1 >> .env", cwd=shop)
    wait_for(lambda: reported(one_machine) == sorted(changed))
    said = box.finish()
    assert reported(one_machine) == sorted(changed)
    reasons = [event["reason"] for event in one_machine.events() if event["kind"] == "alert"]
    assert any("/workspace/CLAUDE.md (agent instructions) changed" in each for each in reasons)
    # Only the first 20 are printed, and which come first depends on when the audit looks.
    assert re.findall("^claude-box: alert: (.*)", said, re.MULTILINE) == reasons[:20]
    assert "more alerts: claude-box logs" in said


def test_a_linked_skill_and_a_named_script_that_appears_raise_alerts(one_machine):
    shop = repository(one_machine, tracked={"shared/bake/SKILL.md": "", "old.md": "", **NAMING})
    one_machine.shell(
        "mkdir .claude/skills; ln -s ../../shared/bake .claude/skills; ln -s .. shared/bake/up",
        cwd=shop,
    )
    script = (
        "echo >> shared/bake/SKILL.md; mkdir tools; echo > tools/check.sh; echo @old.md > CLAUDE.md"
    )
    assert attempts(one_machine, [shop], script)
    assert reported(one_machine) == [".claude/skills/bake/SKILL.md", "CLAUDE.md", "tools/check.sh"]


def test_claude_codes_worktree_works_and_raises_no_alert(one_machine, model):
    files = {path: "" for path in PROTECTED if path.endswith(".md")}
    shop = repository(one_machine, tracked={**files, "CLAUDE.md": "@README"})
    one_machine.write(shop / ".claude/settings.local.json", "{}")
    model.script(bash("echo > new; pwd"))
    done = one_machine.run(shop, "-p", "go", "--", "--worktree", "w", env=model.env)
    assert [each.text for each in model.results] == ["/workspace/.claude/worktrees/w"], done.stderr
    assert alerts(one_machine) == []
