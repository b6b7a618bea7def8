"""Runs one target under atheris: `python -m tests.fuzz TARGET FOLDER SECONDS`.

The corpus grows in FOLDER/TARGET. An input that breaks a property is saved as FOLDER/TARGET-*.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["claude_box"]):
    from tests.fuzz.targets import TARGETS


def main(name, folder, seconds):
    if name not in TARGETS:
        sys.exit(f"there is no target {name}; choose from {', '.join(TARGETS)}")
    if not (seconds.isdecimal() and int(seconds)):
        sys.exit(f"'{seconds}' is not a number of seconds")
    target, corpus = TARGETS[name], Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = corpus.with_suffix(".words")
    spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
    words.write_text("".join(f'"{word}"\n' for word in spelled))
    os.environ["HOME"] = os.path.join(tempfile.gettempdir(), "no-home")
    options = {
        "max_total_time": seconds,
        "timeout": 10,
        "max_len": 4096,
        "artifact_prefix": f"{corpus}-",
        "dict": words,
    }
    flags = [f"-{option}={value}" for option, value in options.items()]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target.check)
    atheris.Fuzz()


main(*sys.argv[1:])
