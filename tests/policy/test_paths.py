"""Path rules, checked against git's own matching and a plain model of the precedence."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_box.policy import paths
from claude_box.policy.mounts import Mount
from claude_box.policy.paths import PathPolicy, Protection, Why
from claude_box.policy.patterns import literal
from claude_box.policy.profile import Access, Label, PathRule

SHOP = Mount(Path("/srv/shop"), "/workspace", True)
STRICTNESS = [Access.WRITE, Access.READ, Access.HIDE]

names = st.sampled_from(["a", "b", "a.c", "ab"])
relative_paths = st.lists(names, min_size=1, max_size=4).map("/".join)
steps = st.lists(names | st.sampled_from(["*", "a*", "*.c", "?", "[!a]", "**"]), max_size=2)
patterns = st.builds(
    lambda first, last, end: "/".join([*first, last]) + end,
    steps,
    names | st.sampled_from(["*", "*.c", "[ab]"]),
    st.sampled_from(["", "/"]),
)
rules = st.lists(
    st.builds(PathRule, patterns, st.sampled_from(Access))
    | st.builds(PathRule, patterns, label=st.sampled_from(Label)),
    max_size=5,
)


def ruling(rules, path, mounts=(SHOP,), protections=None, is_folder=False):
    policy = PathPolicy(mounts, paths.starting_states(mounts, rules), protections or {})
    return policy.ruling(mounts[0], f"{mounts[0].source}/{path}".rstrip("/"), is_folder)


@settings(max_examples=60)
@given(patterns, st.lists(relative_paths, min_size=20, max_size=20))
def test_a_pattern_matches_what_gitignore_matches(tmp_path, pattern, files):
    if not (tmp_path / ".git").exists():
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text(pattern + "\n")
    ignored = subprocess.run(
        ["git", "check-ignore", *files], cwd=tmp_path, capture_output=True, text=True
    ).stdout.split()
    hide = [PathRule(pattern, Access.HIDE)]
    assert [file for file in files if ruling(hide, file).access is Access.HIDE] == ignored


@given(st.lists(st.tuples(relative_paths, st.sampled_from(STRICTNESS))), relative_paths)
def test_the_deepest_match_wins_and_a_tie_goes_to_the_stricter(given_rules, path):
    matching = [
        (len(named), STRICTNESS.index(access))
        for named, access in given_rules
        if f"{path}/".startswith(f"{named}/")
    ]
    anchored = [PathRule(f"/workspace/{named}", access) for named, access in given_rules]
    assert ruling(anchored, path).access is STRICTNESS[max(matching, default=(0, 0))[1]]


@given(rules, relative_paths, st.randoms())
def test_the_order_of_rules_does_not_matter(rules, path, random):
    assert ruling(rules, path) == ruling(random.sample(rules, len(rules)), path)


@given(rules, relative_paths)
def test_no_rule_reopens_a_read_only_mount(rules, path):
    read_only = Mount(SHOP.source, SHOP.target, False)
    assert ruling(rules, path, (read_only,)).access is not Access.WRITE
    inner = Mount(SHOP.source / "a", "/mnt/a", False)
    assert ruling(rules, f"a/{path}", (SHOP, inner)).access is not Access.WRITE


@given(rules, relative_paths)
def test_a_ruling_is_the_same_by_every_route(rules, path):
    inner = Mount(SHOP.source / "a", "/mnt/a", True)
    assert ruling(rules, f"a/{path}", (SHOP, inner)) == ruling(rules, path, (inner, SHOP))


@given(rules, relative_paths)
def test_no_rule_shows_an_own_folder(rules, path):
    own = {"/srv/shop/a": [Protection(Why.OWN_FOLDER, "/srv/shop/a")]}
    shown = [*rules, PathRule("/", show=True)]
    assert ruling(shown, f"a/{path}", protections=own).access is Access.HIDE


@given(rules, relative_paths)
def test_what_is_below_a_label_is_never_writable_or_unlabelled(rules, path):
    result = ruling([PathRule("/workspace/a", label=Label.SECRET), *rules], f"a/{path}")
    assert result.access is Access.HIDE or (result.access, result.label) == ("read", "secret")


@given(st.text(st.characters(exclude_characters="/\0"), min_size=1).filter(lambda n: n.strip(".")))
def test_a_literal_matches_its_own_path_alone(name):
    hide = [PathRule(literal(f"/workspace/{name}"), Access.HIDE)]
    assert ruling(hide, name).access is Access.HIDE
    assert ruling(hide, name + "x").access is Access.WRITE


@given(st.text("ab/*?[]!\\-^. \n#"))
def test_any_text_is_a_pattern_or_is_refused_with_a_reason(text):
    try:
        paths.check_pattern(text)
    except ValueError as error:
        assert "pattern" in str(error) or "wildcard" in str(error)
    else:
        assert ruling([PathRule(text, Access.READ)], "a").access in (Access.READ, Access.WRITE)


@pytest.mark.parametrize("pattern", ["", "!keep", "../up", "~/notes", "a[", "[z-a]"])
def test_a_pattern_that_cannot_mean_what_it_says_is_refused(pattern):
    with pytest.raises(ValueError, match=r"pattern|wildcard"):
        paths.check_pattern(pattern)


@pytest.mark.parametrize("pattern", [".", "/", "/workspace", "**", "/work*/"])
def test_a_rule_can_name_a_whole_mount(pattern):
    assert ruling([PathRule(pattern, Access.READ)], "", is_folder=True).access is Access.READ


def test_a_bare_name_does_not_match_inside_a_git_folder():
    assert ruling([PathRule("logs", Access.READ)], "a/logs/x").access is Access.READ
    assert ruling([PathRule("logs", Access.READ)], ".git/logs/x").access is Access.WRITE
    assert ruling([PathRule(".git/logs", Access.READ)], ".git/logs/x").access is Access.READ


def test_a_later_show_overrides_a_watch_of_the_same_pattern():
    watch, show = PathRule(".env", label=Label.SECRET), PathRule(".env", show=True)
    secret = {"/srv/shop/.env": [Protection(Why.SECRET, "/srv/shop/.env")]}
    assert ruling([watch, show], ".env", protections=secret) == paths.Ruling(
        Access.WRITE, Why.MOUNT
    )
    assert ruling([show, watch], ".env", protections=secret).label is Label.SECRET


@given(rules, relative_paths, st.booleans())
def test_masking_shows_no_more_than_a_dotenv_file_outside_hidden_folders(rules, path, is_dotenv):
    host = f"{SHOP.source}/{path}"
    files = frozenset([host] if is_dotenv else [])
    policy = PathPolicy((SHOP,), paths.starting_states((SHOP,), rules), {}, dotenv_files=files)
    found = policy.by_any_route(host, is_folder=False)
    as_hidden = [r._replace(access=Access.HIDE) if r.access is Access.MASK else r for r in rules]
    assert found.access is ruling(as_hidden, path).access
    if found.masked:
        assert is_dotenv
        assert policy.by_any_route(str(Path(host).parent), True).access is not Access.HIDE
