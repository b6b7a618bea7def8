"""psql, on the host and in a box, against a real server. It ignores the proxy variables."""

import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import wait_for


@pytest.fixture
def port(twins):
    twins.need("psql")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    server, host = installed[-1] if installed else pytest.skip("needs postgresql"), twins.host
    host.shell(f"{server.with_name('initdb')} --no-sync --username ada --auth trust data")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [server, "-D", "data", "-p", str(port), "-h", "127.0.0.1", "-k", "", "-F"]
    with subprocess.Popen(command, **host.options(stderr=subprocess.DEVNULL)) as running:
        try:
            wait_for(lambda: not host.shell(f"pg_isready -h 127.0.0.1 -p {port}", False).returncode)
            yield port
        finally:
            running.terminate()


def steps(host, port):
    psql = f"psql -X -h {host} -p {port} -U ada -v ON_ERROR_STOP=1 postgres"
    table = "create temporary table t (n int)"
    return {
        "query": f"{psql} -Atc 'select 6 * 7'",
        "copy": f"seq 50000 | {psql} -c '{table}' -c 'copy t from stdin' -c 'select sum(n) from t'",
        "wrong": f"{psql} -c 'select nothing' 2>&1",
        "failing": ["wrong"],
    }


def test_psql_reaches_a_server_on_the_host_and_an_allowed_one_by_name(twins, port):
    assert twins.compare(f"--host-port={port}", **steps("localhost", port))["query"] == "42"

    twins.host.env["PGHOSTADDR"] = "127.0.0.1"  # The host's resolver does not know the name.
    known, by_name = "--add-host=db.test:127.0.0.1", steps("db.test", port)
    assert twins.compare(known, f"--allow=db.test:{port}", **by_name)["query"] == "42"
    assert twins.boxed.run(known, "--exec", by_name["query"], twins.boxed.home / "shop").returncode
