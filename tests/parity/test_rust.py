"""cargo, on the host and in a box."""

from tests.support.mirrors import HOST, publish_crate


def test_cargo_gets_a_crate_from_the_users_mirror_and_builds(twins, mirror):
    twins.need("cargo", "cc")
    publish_crate(mirror)
    source = f'[source.mirror]\nregistry = "sparse+{mirror.url(HOST, "/")}"\n'
    twins.write(".cargo/config.toml", f'[source.crates-io]\nreplace-with = "mirror"\n{source}')
    package = '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n'
    twins.write("shop/Cargo.toml", f'{package}[dependencies]\ngreet = "1"\n')
    twins.write("shop/src/main.rs", "fn main() { greet::greet(); }")
    said = twins.compare("--allow=cargo", run="cargo run -q 2>&1", lock="cat Cargo.lock; ls -A")
    assert said["run"] == "hello"
    twins.afterwards(built="target/debug/shop")
    assert twins.offline("cargo run -q --offline", "cargo") == "hello"
