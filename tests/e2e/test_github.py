"""Real git, git-lfs and gh in a real box, against a mock of GitHub."""

import contextlib
import json

import pytest

from claude_box.cli.main import main
from claude_box.policy.injection import placeholder
from tests.support.engines import answers
from tests.support.github import TOKEN, GitHub
from tests.support.machine import Machine, account

ENTERPRISE = "git.corp.test"


@pytest.fixture
def hub(request):
    """On github.com root has a token. On Enterprise, an ordinary user is logged in with gh."""
    host = getattr(request, "param", "github.com")
    machine = Machine(account("user") if host == ENTERPRISE else None)
    with contextlib.closing(machine), GitHub(machine, host) as hub:
        if host == ENTERPRISE:
            machine.write(".config/gh/hosts.yml", f"{host}:\n user: ann\n oauth_token: {TOKEN}\n")
        else:
            machine.env["GITHUB_TOKEN"] = TOKEN
        yield hub


on_both_kinds = pytest.mark.parametrize("hub", ["github.com", ENTERPRISE], indirect=True)


def in_box(hub, *options, **scripts):
    said = answers(hub.machine, *options, *hub.options, hub.machine.home / "shop", **scripts)
    assert TOKEN not in str(said) + said.stderr
    return said


@on_both_kinds
def test_push_reaches_only_other_branches_of_this_repository(hub):
    hub.machine.write(".ssh/config", f"Host work\n  HostName {hub.host}\n")
    hub.clone("git@work:acme/shop.git")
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
        shallow=f"cd /tmp; git clone -q --depth 1 -b fix/cart git@{hub.host}:Acme/Shop; cd Shop;"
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
    asked = {seen.connection for seen in hub.seen if seen.headers["user-agent"] == "claude-box"}
    pushes = [seen for seen in hub.seen if seen.path.endswith("/git-receive-pack")]
    assert asked & {seen.connection for seen in pushes}, "a look-up shares its push's connection"
    assert list(hub.objects.values()) == [b"weights\n"] and said["lfs_back"].endswith("weights")
    denials = [each for each in hub.machine.events() if each.get("rule") == "github"]
    assert any("deletes no ref" in each["reason"] for each in denials)
    stored = (path for path in hub.machine.state.rglob("*") if path.is_file())
    assert not any(TOKEN.encode() in path.read_bytes() for path in stored)


def test_read_writes_nothing_and_a_token_that_the_box_brings_is_dropped(hub):
    hub.machine.write(hub.clone("https://github.com/acme/shop") / "salaries", "1")
    before, own = hub.refs(), "-H 'Authorization: token brought' -H 'Cookie: session=brought'"
    api, batch = "https://api.github.com", "https://github.com/{}.git/info/lfs/objects/batch"
    upload = """-d '{"operation": "upload", "objects": []}'"""
    said = in_box(
        hub,
        *("--github", "--allow", "github", "--allow", "gist.github.com", "--watch", "salaries"),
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
        tainted=f"cat salaries; curl -sS {api}/repos/acme/shop/issues/2; git fetch",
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
    assert "gist" not in str(hub.seen) and "403" in said["tainted"]
    assert not any(seen.path.endswith("issues/2") for seen in hub.seen)

    hub.machine.shell("git -C shop remote set-url origin https://github.com/acme/vault")
    later = in_box(hub, "--github", fetch="git fetch")
    assert "stays with github.com/acme/shop" in later.stderr
    assert "remote: claude-box: --github" in later["fetch"]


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
        "gh pr checkout 2 && git switch trunk && echo fine": "fine",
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
        "gh api -X PATCH repos/acme/shop/git/refs/tags/v1 -f sha=1",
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


def test_why_and_verify_know_the_setting(hub, monkeypatch, capsys):
    shop = hub.clone("git@github.com:acme/shop.git")
    result = json.loads(hub.machine.run("verify", "--github", "--json", *hub.options, shop).stdout)
    assert result["ok"] and hub.seen == []
    assert {"placeholder", "inspected-host"} <= {check["name"] for check in result["checks"]}

    def why(subject, *options):
        main(["why", *options, "connect", subject])
        return capsys.readouterr().out

    monkeypatch.chdir(shop)
    (shop / ".claude-box.yaml").write_text("github: push\n")
    assert main(["trust", "--yes"]) == 0 and "your GitHub login, to push" in capsys.readouterr().out
    pulls, other = "POST api.github.com/repos/acme/shop/pulls", "GET github.com/open/lib"
    assert why(pulls).startswith("allow") and "start with --github=push" in why(pulls, "--github")
    assert why("POST api.github.com/gists").startswith("deny: --github changes nothing")
    assert why(other).startswith("deny") and "no login" in why(other, "--allow", "github.com")
    assert why("github.com", "--no-github").startswith("deny")
