import runpy
from pathlib import Path

import pytest

from claude_box.folders import shipped

require = runpy.run_path(str(shipped("container") / "entrypoint.py"))["require"]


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
