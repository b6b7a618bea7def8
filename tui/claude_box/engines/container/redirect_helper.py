"""Sets up the network of a Docker container whose namespaces the user has no right to enter.

A second container does it, which shares the first one's network and nothing else. It has no
mount and one capability, and has done its work before anything runs in the box.
"""

import contextlib
import subprocess
from pathlib import Path

from claude_box.engines import netlink
from claude_box.engines.container.client import Client
from claude_box.errors import BoxError

_CONFINED = (
    *("--rm", "--pull=never", "--log-driver=none", "--no-healthcheck", "--read-only"),
    *("--cap-drop=ALL", "--cap-add=NET_ADMIN", "--security-opt=no-new-privileges"),
    *("--user=0:0", "--userns=host", "--workdir=/", "--entrypoint=python3"),
)


def send(
    requests: list[tuple[int, bytes]],
    client: Client,
    container: str,
    image: str,
    cleanup: contextlib.ExitStack,
) -> None:
    """Do `netlink.send` in the container's network. Raises BoxError.

    Docker takes a while to remove the helper, so the wait for that is left to `cleanup`.
    """
    script = ("-ISBc", Path(netlink.__file__).read_text(), *netlink.as_arguments(requests))
    helper = subprocess.Popen(
        [
            client.program,
            "run",
            f"--network=container:{container}",
            *_CONFINED,
            "--",
            image,
            *script,
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env=client.env,
        cwd="/",
        start_new_session=True,
    )
    cleanup.enter_context(helper)
    assert helper.stdout
    said = ""
    for line in helper.stdout:  # Docker's own warnings come first.
        if line == "done\n":
            return
        said = line.strip() or said
    raise BoxError(f"cannot redirect them from a helper container: {said}")
