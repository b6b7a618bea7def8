"""What reaches the host's git config, and how it is written there."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_box.host.git.carryover import carried, is_plain_url
from claude_box.host.git.configedit import edited, values

URL = "https://git.test/shop.git"
ORIGIN = {"remote.origin.url": (URL,)}
TRACKS = {"branch.a.b.remote": ("origin",), "branch.a.b.merge": ("refs/heads/a.b",)}
CONFIG = (
    b'# mine\r\n[core]\r\n\tpager = "a;b" # why\r\n[branch "old"]\n\tremote = origin\n'
    b'\tmerge = refs/heads/old\n[remote "origin"] url = x\n[core]\n\tbare'
)


@pytest.mark.parametrize("url", [URL, "git@git.test:a/b.git", "ssh://git@git.test:22/~a/b"])
def test_a_network_address_is_plain(url):
    assert is_plain_url(url, "laptop")


@pytest.mark.parametrize(
    "url",
    [
        *("ext::sh -c x", "fd::3", "helper://git.test/a", "file:///a", "/a", "../a", "a", "a/b:c"),
        *("ssh://-oProxyCommand=x/a", "-x@git.test:a", "git.test:-a", "https://a:b@git.test/a"),
        *("localhost:a", "ssh://127.1/a", "me@Laptop.local:/a", f"{URL}\n", f"{URL} x", ""),
    ],
)
def test_a_path_a_helper_an_option_or_a_login_is_not(url):
    assert not is_plain_url(url, "laptop")


@pytest.mark.parametrize(
    ("base", "box", "host", "taken"),
    [
        ({}, ORIGIN | TRACKS | {"remote.origin.vcs": ("x",)}, {}, ORIGIN | TRACKS),
        ({}, TRACKS, {}, {}),
        ({}, TRACKS, ORIGIN, TRACKS),
        ({}, ORIGIN | {"remote.origin.fetch": ("+refs/heads/*:refs/heads/*",)}, {}, {}),
        ({}, ORIGIN, {"remote.origin.pushurl": ("x",)}, {}),
        (ORIGIN, {"remote.origin.url": ("https://other.test/a",)}, ORIGIN, {}),
        (ORIGIN, {}, ORIGIN, {}),
        (ORIGIN, ORIGIN | TRACKS, ORIGIN | {"branch.a.b.remote": ("mine",)}, {}),
        (TRACKS, {}, TRACKS, dict.fromkeys(TRACKS, ())),
    ],
)
def test_only_new_plain_remotes_and_upstreams_of_known_ones_are_taken(base, box, host, taken):
    assert carried(base, box, host, "laptop") == taken


def test_an_edit_keeps_comments_and_drops_an_emptied_section():
    unset = dict.fromkeys(("branch.old.remote", "branch.old.merge"), ())
    assert edited(CONFIG, unset | {"a.b": ("c d",)}) == (
        b'# mine\r\n[core]\r\n\tpager = "a;b" # why\r\n[remote "origin"] url = x\n[core]\n\tbare\n'
        b'[a]\n\tb = "c d"\n'
    )


def test_a_last_line_that_would_swallow_the_edit_is_refused():
    with pytest.raises(ValueError, match="cannot be edited"):
        edited(b"[alias]\n\tx = a \\\n", ORIGIN)


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from([*values(CONFIG), *TRACKS]),
        st.lists(st.text('a "\\\n#;[]=é', max_size=6), max_size=2).map(tuple),
    )
)
def test_git_reads_an_edited_config_as_we_do(changes):
    content = edited(CONFIG, changes)
    listed = subprocess.check_output(["git", "config", "-zlf", "-"], input=content, cwd="/")
    found = {}
    for key, has_value, value in (
        each.partition("\n") for each in listed.decode().split("\0")[:-1]
    ):
        found[key] = (*found.get(key, ()), value if has_value else "true")
    assert found == {key: each for key, each in (values(CONFIG) | changes).items() if each}
