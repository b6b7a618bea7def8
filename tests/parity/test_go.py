"""Go, on the host and in a box."""

import platform

from tests.support.mirrors import HOST, go_module, publish

MODULE = "shop.test/greet"
LIBRARY = {
    "go.mod": f"module {MODULE}\n",
    "greet.go": 'package greet\nfunc Greet() { println("hello") }\n',
}


def test_go_gets_a_module_from_the_users_proxy_and_builds(twins, mirror):
    twins.need("go")
    publish(mirror, go_module(MODULE, "v1.0.0", LIBRARY))
    twins.write("shop/main.go", f'package main\nimport "{MODULE}"\nfunc main() {{ greet.Greet() }}')
    twins.prepare(f"go env -w GOPROXY={mirror.url(HOST)} GOSUMDB=off; go mod init shop")
    said = twins.compare(
        "--allow=go",
        settings="go env GOPROXY GOSUMDB GOMODCACHE GOCACHE",
        tidy="go mod tidy 2>&1; cat go.mod go.sum",
        run="go run . 2>&1",
        absent="go get shop.test/nothing 2>&1",
        failing=["absent"],
    )
    assert said["run"] == "hello"
    listing = f"cat $(go list -f '{{{{.Dir}}}}' {MODULE})/greet.go"
    assert "hello" in twins.offline(listing, "go")


def test_a_toolchain_that_go_has_downloaded_on_the_host_runs_offline(twins):
    twins.need("go")
    system = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    files = dict.fromkeys(("bin/go", "bin/gofmt", "pkg/tool/a", "lib/a"), "#!/bin/sh\necho newer\n")
    pages = go_module("golang.org/toolchain", f"v0.0.1-go1.99.0.linux-{system}", files)
    for path, content in pages.items():
        twins.write(f"proxy{path}", content)
    twins.write("shop/go.mod", "module shop\ngo 1.99.0\n")
    # From a folder, and only then, Go takes a toolchain without asking its checksum database.
    run = "GOTOOLCHAIN=auto GOSUMDB=off GOPROXY=file://$HOME/proxy go version"
    twins.prepare(f"{run}; rm -r ~/proxy")
    assert twins.compare(version=run)["version"] == "newer"
