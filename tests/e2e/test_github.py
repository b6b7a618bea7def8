"""Real git, git-lfs and gh in a real box, against a mock of GitHub."""

import json

import pytest

from claude_box.policy.injection import placeholder
from tests.support.engines import answers
from tests.support.github import TOKEN, GitHub

ENTERPRISE = "git.corp.test"


@pytest.fixture
def hub(one_machine, request):
    with GitHub(one_machine, getattr(request, "param", "github.com")) as hub:
        if hub.host == ENTERPRISE:
            one_machine.env |= {"GH_HOST": ENTERPRISE, "GH_ENTERPRISE_TOKEN": TOKEN}
        else:
            one_machine.env["GITHUB_TOKEN"] = TOKEN
        yield hub


on_both_kinds = pytest.mark.parametrize("hub", ["github.com", ENTERPRISE], indirect=True)


def in_box(hub, *options, **scripts):
    said = answers(hub.machine, *options, *hub.options, hub.machine.home / "shop", **scripts)
    assert TOKEN not in str(said) + said.stderr
    return said


@on_both_kinds
def test_push_reaches_only_other_branches_of_this_repository(hub):
    hub.clone(f"git@{hub.host}:acme/shop.git")
    before, url = hub.refs(), f"https://{hub.host}"
    said = in_box(
        hub,
        "--github=push",
        commit="head -c 3000000 /dev/urandom >large; git add large; git commit -qm second",
        default="git push origin HEAD:trunk",
        mixed="git push origin HEAD:refs/heads/fine HEAD:trunk",
        branch="git push origin HEAD:refs/heads/fix/cart",
        delete="git push origin :old",
        tag="git tag -f v1; git push -f origin v1",
        other=f"git push {url}/acme/vault.git HEAD:refs/heads/new",
        read_other=f"git ls-remote {url}/acme/vault",
        shallow=f"cd /tmp; git clone -q --depth 1 -b fix/cart {url}/Acme/Shop; cd Shop;"
        " git commit -qm third --allow-empty; git push -q origin HEAD:refs/heads/shallow",
        lfs="git lfs install --local; git lfs track '*.bin'; echo weights >a.bin; git add -A;"
        " git commit -qm lfs; git push origin HEAD:refs/heads/lfs",
        lfs_back="rm -r a.bin .git/lfs/objects; git checkout -q a.bin; cat a.bin",
    )

    assert "[remote rejected] HEAD -> trunk (claude-box: --github does not push" in said["default"]
    assert "fine (claude-box: not pushed, since another ref" in said["mixed"]
    assert "(claude-box: --github deletes no ref)" in said["delete"]
    assert "(claude-box: --github makes and moves no tag)" in said["tag"]
    assert "remote: claude-box: --github" in said["other"]
    assert f"--allow {hub.host}" in said["read_other"]
    after = hub.refs()
    new = {f"refs/heads/{name}" for name in ("fix/cart", "shallow", "lfs")}
    assert after.keys() - before.keys() == new and before.items() <= after.items(), said
    assert not any("vault" in seen.path for seen in hub.seen)
    assert list(hub.objects.values()) == [b"weights\n"] and said["lfs_back"].endswith("weights")
    denials = [each for each in hub.machine.events() if each.get("rule") == "github"]
    assert any("deletes no ref" in each["reason"] for each in denials)
    stored = (path for path in hub.machine.state.rglob("*") if path.is_file())
    assert not any(TOKEN.encode() in path.read_bytes() for path in stored)


def test_read_writes_nothing_and_a_token_that_the_box_brings_is_dropped(hub):
    hub.clone("https://github.com/acme/shop")
    before, own = hub.refs(), "-H 'Authorization: token brought' -H 'Cookie: session=brought'"
    api, batch = "https://api.github.com", "https://github.com/{}.git/info/lfs/objects/batch"
    upload = """-d '{"operation": "upload", "objects": []}'"""
    said = in_box(
        hub,
        *("--github", "--allow", "github", "--allow", "gist.github.com"),
        env="echo $GH_TOKEN $GITHUB_TOKEN",
        fetch="git fetch && git ls-remote origin trunk",
        push="git push origin HEAD:refs/heads/new",
        direct="curl -sd 0000 https://github.com/acme/shop.git/git-receive-pack",
        lfs=f"curl -s {upload} {batch.format('acme/shop')}",
        lfs_other=f"curl -s {upload} {batch.format('open/lib')}",
        comment="gh pr comment 2 --body hello",
        public="git ls-remote https://ann:brought@github.com/open/lib trunk",
        private="git ls-remote https://x-access-token:$GH_TOKEN@github.com/acme/vault trunk",
        ours=f'curl -s {own} -H "X-Echo: $GH_TOKEN" {api}/repos/acme/shop/issues/1',
        theirs=f'curl -s -H "Authorization: Bearer $GH_TOKEN" {api}/repositories/8',
        in_query=f"curl -s {api}/user?access_token=brought",
        gist=f"curl -s {own} -d 0000 https://gist.github.com/1.git/git-receive-pack",
    )

    assert said["env"].split() == [placeholder("GH_TOKEN")] * 2
    assert "refs/heads/trunk" in said["fetch"] and "refs/heads/trunk" in said["public"]
    for name in ("push", "direct", "lfs", "comment"):
        assert "start with --github=push" in said[name], said[name]
    for name in ("lfs_other", "in_query", "gist"):
        assert "claude-box: --github" in said[name]
    assert "Authentication failed" in said["private"] and "Bad credentials" in said["theirs"]
    assert json.loads(said["ours"]) == {"number": 1}
    assert "brought" not in str(hub.seen) and not any("x-echo" in s.headers for s in hub.seen)
    anonymous = [seen for seen in hub.seen if "/open/" in seen.path or "vault" in seen.path]
    assert anonymous and not any("authorization" in seen.headers for seen in anonymous)
    assert hub.refs() == before and hub.mutations == []


@on_both_kinds
def test_gh_reads_opens_and_comments_and_changes_nothing_else(hub):
    hub.clone(f"ssh://git@{hub.host}/acme/shop.git")
    comment = 'gh api graphql -f query=\'mutation{addComment(input:{subjectId:"%s",body:"b"}){a}}\''
    works = {
        "gh issue list": "Cart is slow",
        "gh issue list --search 'slow in:title' --label bug": "Cart is slow",
        "gh issue view 1": "Cart is slow",
        "gh issue view 1 --comments": "Me too",
        "gh issue status": "Cart is slow",
        "gh pr list": "Faster cart",
        "gh pr view 2": "Faster cart",
        "gh pr status": "Faster cart",
        "gh pr diff 2": "diff --git",
        "gh pr checks 2": "lint",
        "gh repo view --json nameWithOwner": "acme/shop",
        "gh auth status": "ann",
        "gh api --paginate repos/acme/shop/issues": '"number": 2',
        "git switch -qc fix; git commit -qm fix --allow-empty; git push -qu origin fix;"
        " gh pr create --title Fix --body Text": "/pull/3",
        "gh pr comment 2 --body hello": "issuecomment-9",
        "gh pr review 2 --comment --body hello && echo fine": "fine",
        "gh api repos/acme/shop/issues/2/comments -f body=hello": '"id": 9',
    }
    refused = (
        "gh pr merge 2 --merge",
        "gh pr close 2",
        "gh pr review 2 --approve",
        "gh issue comment 1 --body hello",
        "gh issue list -R acme/vault",
        "echo text | gh gist create",
        "gh repo create new --private",
        "gh api -X PUT repos/acme/shop/pulls/2/merge",
        "gh api -X DELETE repos/acme/shop/git/refs/heads/old",
        "gh api repos/acme/shop/issues/1/comments -f body=hello",
        "gh api repos/acme/vault/issues/2/comments -f body=hello",
        "gh api repos/acme/shop/pulls/2/reviews -f event=APPROVE",
        "gh api repositories/8/issues",
        comment % "PR_vault",
        comment % "unknown",
    )
    said = in_box(hub, "--github", "push", **{each: each for each in (*works, *refused)})

    wrong = {each: said[each] for each, text in works.items() if text not in said[each]}
    wrong |= {each: said[each] for each in refused if "claude-box: --github" not in said[each]}
    assert not wrong, json.dumps(wrong, indent=1)
    assert hub.mutations == [
        *("createPullRequest", "addComment", "addPullRequestReview"),
        "POST /repos/acme/shop/issues/2/comments",
    ]


def test_a_changed_remote_is_not_followed_until_the_user_agrees(hub):
    machine, shop = hub.machine, hub.clone("https://github.com/acme/vault")
    assert "acme/vault" in machine.run("--github", "--dry-run", "--exec", "true", shop).stdout
    machine.shell("git -C shop remote set-url origin https://github.com/acme/shop")
    first = in_box(hub, "--github", fetch="git ls-remote origin trunk")
    assert "held to github.com/acme/shop in this workspace from now on" in first.stderr

    machine.shell("git -C shop remote set-url origin https://github.com/acme/vault")
    second = in_box(hub, "--github", fetch="git ls-remote origin trunk")
    assert (
        "now github.com/acme/vault, but --github stays with github.com/acme/shop" in second.stderr
    )
    assert "refs/heads/trunk" in first["fetch"] and "claude-box: --github" in second["fetch"]

    assert machine.run("project", "github", shop).returncode == 2
    assert machine.run("project", "github", "--yes", shop).returncode == 0
    third = in_box(hub, "--github", fetch="git ls-remote origin trunk")
    assert "refs/heads/trunk" in third["fetch"] and "--github" not in third.stderr

    [record] = machine.state.glob("workspaces/*/github.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 2}))
    assert "from a newer" in machine.run("--github", "--exec", "true", shop).stderr


@pytest.mark.parametrize("hub", [ENTERPRISE], indirect=True)
def test_a_remote_alone_sends_no_token_to_a_host_and_gh_is_asked_outside_the_workspace(hub):
    machine, shop = hub.machine, hub.clone("git@work:acme/shop.git")
    del machine.env["GH_HOST"]
    machine.write(shop / "bin/gh", "#!/bin/sh\ntouch ~/planted\n").chmod(0o755)
    machine.env |= {"GH_TOKEN": TOKEN, "PATH": f"{shop}/bin:{machine.env['PATH']}"}
    machine.run("project", "github", "--yes", "--repository", f"{ENTERPRISE}/acme/shop", shop)
    done = machine.run("--github", *hub.options, "--exec", "git fetch", shop)
    assert done.returncode == 2 and f"no login for {ENTERPRISE}" in done.stderr
    assert hub.seen == []

    machine.write(".config/gh/hosts.yml", f"{ENTERPRISE}:\n  user: ann\n  oauth_token: {TOKEN}\n")
    said = in_box(hub, "--github", fetch="git ls-remote origin trunk")
    assert "refs/heads/trunk" in said["fetch"] and not (machine.home / "planted").exists()


def test_trust_why_and_verify_know_the_setting(hub):
    machine, shop = hub.machine, hub.clone("git@github.com:acme/shop.git")
    machine.write(shop / ".claude-box.yaml", "github: push\n")
    assert "your GitHub login, to push" in machine.run("trust", "--yes", shop).stdout

    def why(subject, *options):
        return machine.run("why", *options, "connect", subject, cwd=shop).stdout

    pulls = "POST api.github.com/repos/acme/shop/pulls"
    assert why(pulls).startswith("allow") and "start with --github=push" in why(pulls, "--github")
    assert why("POST api.github.com/gists").startswith("deny: --github changes nothing")
    assert why("github.com", "--no-github").startswith("deny")
    result = json.loads(machine.run("verify", "--json", *hub.options, shop).stdout)
    assert result["ok"] and hub.seen == []
    assert {"placeholder", "inspected-host"} <= {check["name"] for check in result["checks"]}
    assert "get round --github" in machine.run("--env", "GITHUB_TOKEN", "--dry-run", shop).stderr
