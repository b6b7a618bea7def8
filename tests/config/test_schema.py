"""Reading one profile file: what is tolerated, what is refused, and how."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.config.document import MAX_BYTES, decode
from claude_box.config.schema import Layer, read_layer, write_layer
from claude_box.config.settings import SETTINGS
from claude_box.errors import UsageError
from claude_box.policy.profile import (
    Access,
    Label,
    MountRequest,
    NetworkMode,
    PathRule,
    Profile,
    WorkspaceMode,
)
from tests.support import strategies

FILE = Path("/srv/profiles/shop.yaml")

CLEAN = """\
version: 1
description: Café
workspace: {path: ../shop, mode: rw}
mounts:
  - {path: ~/reference, mode: ro, name: docs}
paths:
  - {path: migrations/, access: read}
  - {path: customers.csv, label: secret}
network:
  mode: ask
  allow: [github]
  publish: [3000]
limits: {memory: 4g, timeout: 90m}
ssh_agent: true
"""


def load(content):
    return read_layer(
        decode(content if isinstance(content, bytes) else content.encode(), FILE), FILE
    )


def test_a_profile_reads_as_written_with_paths_from_its_own_folder():
    assert load(CLEAN).profile == Profile(
        description="Café",
        workspace=Path("/srv/shop"),
        workspace_mode=WorkspaceMode.IN_PLACE,
        mounts=(MountRequest(Path.home() / "reference", False, "docs"),),
        paths=(PathRule("migrations/", Access.READ), PathRule("customers.csv", None, Label.SECRET)),
        network_mode=NetworkMode.ASK,
        allow=("github",),
        publish=(3000,),
        memory=4 << 30,
        timeout=5400,
        ssh_agent=True,
    )


VARIANTS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "case": CLEAN.replace("rw", "RW").replace("ask", "Ask").replace("github", "GitHub"),
    "yes": CLEAN.replace("true", "Yes"),
    "4G": CLEAN.replace("4g", "4G"),
    "4GiB": CLEAN.replace("4g", "4 GiB"),
    "bytes": CLEAN.replace("4g", str(4 << 30)),
    "hours": CLEAN.replace("90m", "1.5H"),
    "scalar for list": CLEAN.replace("[github]", "github").replace("[3000]", "3000"),
    "map for list": CLEAN.replace("  - {path: ~", "  {path: ~"),
    "quoted": CLEAN.replace("3000", '"3000"').replace("version: 1", "version: '1'"),
    "empty keys": CLEAN + "env:\npolicy:\nimage: null\n",
    "markers": f"---\n{CLEAN}...\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_profile_as_people_save_it_loads_like_a_clean_one(name):
    assert load(VARIANTS[name]) == load(CLEAN)


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "{}"])
def test_every_key_is_optional(text):
    assert load(text) == Layer()


def test_values_mean_what_they_look_like():
    profile = load("env: {A: no, B: 1.10, C: 010, D: , E: ''}\nclaude: {settings: {a: no, b: 1}}")
    assert profile.profile.env == {"A": "no", "B": "1.10", "C": "010", "D": None, "E": ""}
    assert profile.profile.settings == {"a": "no", "b": 1}


def test_a_mount_is_read_only_unless_it_says_otherwise():
    assert load("mounts: [/a, {path: /b}]").profile.mounts == (
        MountRequest(Path("/a"), False),
        MountRequest(Path("/b"), False),
    )


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("version: 1\nnetwrok: {}", 2, "unknown key netwrok; did you mean network?"),
        ("network:\n  mode: ask\n  alow: []", 3, "did you mean allow?"),
        ("allow: [github]", 1, "write allow under network:"),
        ("\nsecrets: hidden", 2, "did you mean hide?"),
        ("network:\n  allow:\n    - a.test\n    - npm\n    - https://a/b", 5, "no scheme"),
        ("network:\n  deny: [gihtub]", 2, "did you mean github?"),
        ("engine: auto\nauth: broker\nengine: docker", 3, "duplicate key engine"),
        ("network:\n  hosts:\n    a.test: ::1\n    A.test.: ::1", 4, "duplicate key a.test"),
        ("future: 1\nversion: 2", 2, "newer than this claude-box"),
        ("version: one", 1, "not a version"),
        ("limits: 4g", 1, "expected a map with any of memory, pids, timeout"),
        ("limits:\n  memory: [4g]", 2, "expected one value"),
        ("paths:\n  - .env", 2, "say what holds for .env"),
        ("paths:\n  - {access: hide}", 2, "path is missing"),
        ("paths: {path: a, label: secret, access: write}", 1, "a labelled path is read-only"),
        ("policy:\n  tools:\n    Bash:", 3, "not a choice"),
        ("policy:\n  tools:\n    Bash(rm): deny", 3, "a tool's name"),
        ("network:\n  allow: [*.a.test]", 2, '"quotes"'),
        ("network:\n\tmode: ask", 2, "indent with spaces"),
        ("engine: auto\n---\nengine: docker", 2, "single document"),
        ("description: !!python/name:os.system ''", 1, "not supported"),
        ("env:\n  <<: {A: b}", 2, "use extends"),
        ("- a", 1, "expected a map"),
        ("\n\ndescription: \x07", 3, "control character"),
        (b"\ndescription: caf\xe9", 2, "not UTF-8"),
        ("env: &a {A: *a}", 1, "refers to a value that holds it"),
        ("claude: " + "[" * 50 + "]" * 50, 1, "nested more than"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_is_reported_with_file_line_and_the_nearest_spelling(text, line, message):
    with pytest.raises(UsageError) as refusal:
        load(text)
    assert str(refusal.value).startswith(f"{FILE}:{line}: ")
    assert message in str(refusal.value)


def test_an_alias_bomb_is_refused_where_a_small_alias_works():
    def nested(levels):
        lines = [f"    a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels)]
        return "claude:\n  settings:\n    a0: &a0 x\n" + "".join(lines)

    assert load(nested(1)).profile.settings["a1"] == ["x"] * 9
    with pytest.raises(UsageError, match="with aliases expanded"):
        load(nested(15))


def test_a_huge_file_is_refused():
    assert load("#" * MAX_BYTES) == Layer()
    with pytest.raises(UsageError, match="at most 256 KiB"):
        load("#" * (MAX_BYTES + 1))


@given(strategies.profiles, strategies.maybe(strategies.words))
def test_a_written_profile_reads_back_the_same(profile, extends):
    assert load(write_layer(Layer(profile, extends))) == Layer(profile, extends)


@given(strategies.profiles, strategies.profiles)
def test_merging_overrides_single_values_adds_lists_and_merges_maps(below, above):
    merged = below.merged(above)
    assert merged.deny == below.deny + above.deny
    assert merged.env == {**below.env, **above.env}
    assert merged.pids == (below.pids if above.pids is None else above.pids)


PIECES = [part + ": " for setting in SETTINGS for part in setting.key.split(".")]
PIECES += ["\n", "\n  ", "- ", "[", "]", "{", "}", ", ", "&a ", "*a", "? ", "!!int ", '"\\ud800"']


@given(st.lists(st.sampled_from(PIECES) | strategies.texts).map("".join) | st.binary())
def test_any_file_is_refused_with_a_message_or_loads_and_can_be_saved(content):
    layer = None
    with contextlib.suppress(UsageError):
        layer = load(content)
    assert layer is None or load(write_layer(layer)) == layer
