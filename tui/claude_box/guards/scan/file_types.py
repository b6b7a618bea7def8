"""The kinds of file and folder that a launch does not judge by content, or only in part."""

import re
from collections.abc import Iterable

from claude_box.policy.layout import is_within

SOURCE = frozenset(
    """
    py pyi pyx pxd js mjs cjs jsx ts mts cts tsx vue svelte astro map rb erb php pl pm lua r jl
    c h cc cpp cxx hh hpp m mm rs go zig java kt kts scala groovy clj cs fs swift dart
    ex exs erl hs ml el vim html htm css scss sass less svg po pot proto tex
    """.split()  # noqa: SIM905
)
"""Endings, in lower case. A deep scan reads these."""
BINARY = frozenset(
    """
    png jpg jpeg gif webp avif ico bmp tif tiff mp3 mp4 wav ogg flac mov webm pdf
    woff woff2 ttf otf eot zip gz tgz bz2 xz zst jar whl class pyc o a so dll exe wasm mo
    npy npz parquet pt safetensors
    """.split()  # noqa: SIM905
)
NOT_SETTINGS = SOURCE | BINARY
SETTINGS_IN_SOURCE = ("config.", "settings.", "secrets.", "credentials.", "env.")
"""Source files whose names start like this are read all the same."""
BUILD_FOLDERS = frozenset(
    {"target", "vendor", "Pods", ".venv", "venv", ".next", ".nuxt", ".svelte-kit", ".turbo"}
    | {".gradle", ".yarn", ".angular", ".parcel-cache", ".dart_tool", ".hypothesis", "CMakeFiles"}
)
"""Files in these are still picked by name."""
_TEST_NAME = r"test_|tests?\.|conftest\.|.*[._-](?:test|spec)\.\w+$"
"""Of source files only, since `config.test.json` can hold a test system's real login."""
_SAMPLE_PATH = (
    r"/_*(?:test|spec|e2e|fixture|testdata|mock|snapshot|seed|example|sample|template)s?_*/"
    r"|[/._-](?:example|sample|fixture|seed|mock)s?(?:\.[^/]*)?$"
    r"|\.(?:log(?:\.\d+)?|ejs|hbs|liquid|mustache|j2|jinja|twig|tpl|tmpl|template)$"
    r"|/readme[^/]*$|/docs?/.*\.(?:mdx?|rst|adoc)$|/docs?/.*/.*\.txt$"
)


def ending_of(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def could_be_settings(name: str) -> bool:
    return ending_of(name) not in NOT_SETTINGS or name.lower().startswith(SETTINGS_IN_SOURCE)


def is_sample(roots: Iterable[str], path: str) -> bool:
    """Say whether a file is a log, a manual, a template, an example, a test or a test's data.

    Only the names below the innermost root count.
    """
    name = path.rpartition("/")[2].lower()
    if not could_be_settings(name) and re.match(_TEST_NAME, name):
        return True
    root = max((root for root in roots if is_within(path, root)), key=len, default="")
    return re.search(_SAMPLE_PATH, path.removeprefix(root).lower()) is not None
