"""Hypothesis strategies for profiles and requests."""

from dataclasses import replace
from pathlib import Path

from hypothesis import strategies as st

from claude_box.agents.claude.flags import PASSED_ON
from claude_box.config.settings import PATH_FLAGS, SETTINGS, Shape
from claude_box.policy.injection import Injection
from claude_box.policy.profile import (
    Access,
    Label,
    MountRequest,
    PathRule,
    Profile,
    Snapshot,
)
from claude_box.policy.request import Request
from claude_box.policy.verdict import Verdict

AWKWARD = ("--", "-p", "--ro", "- a", "a=b", "null", "no", "1.10", "*", "~", "a: b", "#", ".", "ls")

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
texts |= st.sampled_from(AWKWARD)
words = texts.filter(bool)
names = st.text("ab é:,'\"=-~#\n", min_size=1, max_size=6)
host_paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: Path("/srv", *parts))
patterns = st.from_regex(r"[a-z/*.-][a-z *é=]{0,6}/?", fullmatch=True)
rules = st.sampled_from(("github", "npm", "a.test", "*.a.test", "a.test:22", "[2001:db8::1]:80"))
mount_names = names.filter(lambda name: "=" not in name)


def maybe(strategy):
    return st.none() | strategy


def several(strategy):
    return st.lists(strategy, max_size=3).map(tuple)


def maps(keys, values):
    return st.dictionaries(keys, values, max_size=3)


def members(kind):
    return maybe(st.sampled_from(kind))


path_rules = st.builds(
    lambda rule, pattern: rule._replace(pattern=pattern),
    st.sampled_from(list(PATH_FLAGS.values())),
    patterns,
)

injections = st.builds(
    lambda name, hosts: Injection(name, hosts),  # `builds` would fill in the other fields too.
    st.sampled_from(("A", "no")),
    st.sampled_from((("a.test",), ("*.a.test", "[::2]:80"))),
)

FLAGGED = {
    # A setting with a few choices needs no line of its own.
    **{
        setting.field: members([setting.value.read(word) for word in setting.value.choices])
        for setting in SETTINGS
        if setting.shape is Shape.ONE and setting.value.choices
    },
    "workspace": maybe(host_paths),
    "snapshot": members((Snapshot.ALWAYS, Snapshot.NEVER)),
    "mounts": several(st.builds(MountRequest, host_paths, st.booleans(), maybe(mount_names))),
    "paths": several(path_rules),
    "allow": several(rules),
    "deny": several(rules),
    "hosts": maps(
        st.sampled_from(("a.test", "no")), st.ip_addresses(v=4).map(str) | st.just("::1")
    ),
    "host_ports": several(st.integers(1, 65535)),
    "publish": several(st.integers(1, 65535)),
    "ca_file": maybe(host_paths),
    "tools": maps(st.sampled_from(("Bash", "mcp__*", "*")), st.sampled_from(Verdict)),
    "memory": maybe(st.just(0) | st.integers(1 << 20, 1 << 42)),
    "pids": maybe(st.integers(0, 1 << 22)),
    "tokens": maybe(st.integers(0, 10**12)),
    "timeout": maybe(st.integers(0, 10**9).map(lambda milliseconds: milliseconds / 1000)),
    "image": maybe(st.sampled_from(("debian:12", "localhost/a@sha256:00", "1"))),
    "env": maps(st.sampled_from(("A", "no", "null", "_1")), maybe(texts)),
    "inject": several(injections),
    "toolchains": several(host_paths),
    "kept_caches": several(host_paths),
    "host_caches": several(st.sampled_from(("go", "pre-commit"))),
    "model": maybe(words),
    "prompt": maybe(texts),
    "claude_args": several(texts),
}

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e20, 1e20) | texts,
    lambda inner: st.lists(inner, max_size=2) | maps(words, inner),
    max_leaves=4,
)

FILE_ONLY = {
    "snapshot": members(Snapshot),
    "inject": several(
        injections
        | injections.map(lambda each: each._replace(file="~/.env"))
        | injections.map(lambda each: each._replace(command=("pass", "a b", "1", "")))
    ),
    "notify": maybe(words),
    "from_host": maps(words, st.booleans()),
    "description": maybe(texts),
    "settings": maps(words, json_values),
    "plugins": several(host_paths),
    "mcp_servers": maps(words, json_values),
    "paths": several(
        path_rules | st.builds(PathRule, patterns, st.just(Access.READ), st.sampled_from(Label))
    ),
}

profiles = st.builds(Profile, **{**FLAGGED, **FILE_ONLY})


def _claude_flag(flag):
    valued = texts.map(lambda value: f"{flag.name}={value}")
    if not flag.value:
        return st.just(flag.name)
    return valued | st.just(flag.name) if flag.value.startswith("[") else valued


@st.composite
def requests(draw):
    request = Request(
        profile=draw(st.sampled_from(("default", "dev", "./a b.yaml", "-x"))),
        overrides=draw(st.builds(Profile, **FLAGGED)),
        label=draw(maybe(st.sampled_from(("shop", "a b", "é")))),
        detach=draw(st.booleans()),
    )
    kind = draw(st.sampled_from(("claude", "print", "exec", "shell")))
    if kind in ("exec", "shell"):
        overrides = replace(request.overrides, model=None, prompt=None, claude_args=())
        command = draw(texts) if kind == "exec" else None
        return replace(request, overrides=overrides, exec=command, shell=kind == "shell")
    flags = draw(several(st.one_of(*map(_claude_flag, PASSED_ON))))
    detach = request.detach and (kind == "claude" or bool(request.overrides.prompt))
    return replace(request, print=kind == "print", claude_flags=flags, detach=detach)
