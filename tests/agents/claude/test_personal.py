import json
from pathlib import Path

import pytest

from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.personal import Personal
from claude_box.folders import Folders
from claude_box.policy.layout import Bind
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan


@pytest.fixture
def home():
    write(".ssh/id_ed25519", "key")
    return Path.home()


def write(name, text=""):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def link(name, to):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(to)


def personal(workspace="shop", **environ):
    mounts = (Mount(Path.home() / workspace, "/workspace", True),)
    return Personal(Plan(Path.home(), mounts), Folders.of_user(), HostConfig(Path.home(), environ))


def given(**options):
    """Each name in the box's config folder, and what is behind it."""
    home, placements = Path.home(), personal(**options).grant.placements
    assert not any(each.writable for each in placements if isinstance(each, Bind))
    return {
        str(Path(each.target).relative_to(home / ".claude")): (
            str(each.source.relative_to(home)) if isinstance(each, Bind) else each.points_to
        )
        for each in placements
    }


def test_only_the_listed_files_come_in(home):
    for name in ("CLAUDE.md", "skills/a/SKILL.md", ".credentials.json", "projects/x/1.jsonl"):
        write(f".claude/{name}")
    assert given() == {"CLAUDE.md": ".claude/CLAUDE.md", "skills": ".claude/skills"}


def test_config_folder_can_be_elsewhere(home):
    write("elsewhere/CLAUDE.md")
    assert given(CLAUDE_CONFIG_DIR=str(home / "elsewhere")) == {"CLAUDE.md": "elsewhere/CLAUDE.md"}


def test_links_that_a_dotfile_manager_made_are_followed(home):
    link(".claude/CLAUDE.md", write("dotfiles/claude.md"))
    link(".claude/agents", write("dotfiles/agents/a.md").parent)
    write("dotfiles/ship.md")
    link(".claude/commands/git/ship.md", "../../../dotfiles/ship.md")
    write(".claude/commands/own.md")
    assert given() == {
        "CLAUDE.md": "dotfiles/claude.md",
        "agents": "dotfiles/agents",
        "commands/git/ship.md": "dotfiles/ship.md",
        "commands/own.md": ".claude/commands/own.md",
    }


def test_link_planted_in_dotfiles_brings_nothing_in(home):
    link(".claude/CLAUDE.md", home / "dotfiles/CLAUDE.md")
    link("dotfiles/CLAUDE.md", home / ".ssh/id_ed25519")
    link(".claude/skills", home / "dotfiles/skills")
    link("dotfiles/skills/planted", home / ".ssh")
    link("dotfiles/skills/shared", write("shared-skill/SKILL.md").parent)
    link(".claude/agents", home / "dotfiles/nested/.ssh")
    link("dotfiles/nested", home)
    assert given() == {"skills/shared": "shared-skill"}
    assert "~/.claude/CLAUDE.md (a symlink that is not followed)" in personal().left_out()


def test_link_planted_in_a_skill_that_was_a_workspace_brings_nothing_in(home):
    write(".claude/skills/mine/SKILL.md")
    link(".claude/skills/mine/keys", home / ".ssh")
    link(".claude/skills/mine/key.md", home / ".ssh/id_ed25519")
    assert given() == {"skills": ".claude/skills"}


def test_config_folder_that_is_itself_in_dotfiles_has_no_trusted_links(home):
    link(".claude", write("dotfiles/claude/agents/a.md").parents[1])
    link("dotfiles/claude/CLAUDE.md", home / ".ssh/id_ed25519")
    assert given() == {"agents": "dotfiles/claude/agents"}


def test_no_link_brings_in_the_home_or_the_login(home):
    write("SKILL.md")
    link(".claude/skills", home)
    link(".claude/CLAUDE.md", write(".local/state/claude-box/login/.credentials.json"))
    assert given() == {}


def test_files_in_a_mount_are_reached_through_it_so_its_masks_hold(home):
    link(".claude/skills", write("dotfiles/skills/a/SKILL.md").parents[1])
    assert given(workspace="dotfiles") == {"skills": "/workspace/skills"}
    write("dotfiles/skills/b/SKILL.md")
    assert given(workspace="dotfiles/skills/a") == {
        "skills/a": "/workspace",
        "skills/b": "dotfiles/skills/b",
    }


def test_link_loop_and_dangling_link_are_left_out(home):
    link(".claude/CLAUDE.md", "CLAUDE.md")
    link(".claude/agents", home / "gone")
    assert given() == {}


def test_only_the_listed_preferences_come_in_unasked(home):
    settings = {
        "model": "opus",
        "env": {"TOKEN": "made-up"},
        "hooks": {},
        "permissions": {"deny": ["WebFetch"], "allow": ["Bash"]},
    }
    write(".claude/settings.json", json.dumps(settings))
    state = {"theme": "light", "primaryApiKey": "made-up", "mcpServers": {"jira": {}}}
    write(".claude.json", json.dumps(state))
    assert personal().preferences() == {"model": "opus", "permissions": {"deny": ["WebFetch"]}}
    assert personal().state() == {"theme": "light"}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"permissions": 3}'])
def test_broken_settings_give_no_preferences(home, text):
    write(".claude/settings.json", text)
    assert personal().preferences() == {}


def test_import_brings_text_but_no_key_and_nothing_that_is_only_quoted(home):
    names = ("notes/a.md", "notes/b c.md", "notes/quoted.md", "notes/fenced.md", ".claude/near.md")
    for name in names:
        write(name)
    write("notes/a.md", "@b\\ c.md @a.md")
    link("notes/key.md", home / ".ssh/id_ed25519")
    text = "\ufeff@near.md, `@~/notes/quoted.md`\r\n```\n@~/notes/fenced.md\n```\n@~/notes/a.md.\n"
    write(".claude/CLAUDE.md", text + "@~/.ssh/id_ed25519 @~/notes/key.md me@example.org @gone.md")
    sources = {each.source for each in personal().grant.placements}
    wanted = (".claude/CLAUDE.md", ".claude/near.md", "notes/a.md", "notes/b c.md")
    assert sources == {home / name for name in wanted}
    assert [each.partition(" ")[0] for each in personal().left_out()] == [
        "~/.ssh/id_ed25519",
        "~/notes/key.md",
    ]


def test_import_planted_in_dotfiles_reaches_no_further_than_their_folder(home):
    write("diary.md")
    write("dotfiles/style.md")
    link("dotfiles/planted.md", home / "diary.md")
    text = "@style.md @~/diary.md @planted.md @../diary.md"
    link(".claude/CLAUDE.md", write("dotfiles/CLAUDE.md", text))
    assert given() == {"CLAUDE.md": "dotfiles/CLAUDE.md", "style.md": "dotfiles/style.md"}
    assert "~/diary.md (an import that is not followed)" in personal().left_out()
