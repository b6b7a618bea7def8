import ast
import runpy
from pathlib import Path

import pytest

from claude_box.folders import shipped

ENTRY_POINT = shipped("container") / "entrypoint.py"
require = runpy.run_path(str(ENTRY_POINT))["require"]


def test_its_syntax_is_that_of_the_oldest_python_an_image_may_have():
    assert ast.parse(ENTRY_POINT.read_text(), feature_version=(3, 9)).body


def test_a_program_that_the_image_cannot_run_is_explained(tmp_path):
    native = Path("/bin/sh").read_bytes()
    programs = {
        "native": native,
        "foreign": native.replace(b"/ld-", b"/ld-none-", 1),
        "script": b"#!/no/such/node\n",
    }
    for name, content in programs.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)

    require("native", f"/nowhere:{tmp_path}")
    for name, lacking in (("foreign", "/ld-none-"), ("script", "/no/such/node"), ("gone", "gone")):
        with pytest.raises(SystemExit, match=f"the image has no .*{lacking}"):
            require(name, str(tmp_path))
