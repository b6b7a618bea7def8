"""Which parts of a folder belong to an installed toolchain, and which folders are projects.

Parts are named one by one, because logins are kept right beside them: `etc/npmrc`, `pip.conf`,
`.condarc`, `credentials.toml`. To support another layout, add a row.
"""

import glob
import os

# What a layout is known by, and its parts. These are often git clones, and yet no projects.
_MANAGERS = (
    ("shims versions", "bin libexec shims versions plugins *.d version"),  # pyenv, rbenv, nodenv
    ("shims installs", "bin lib shims installs plugins version.txt"),  # asdf, mise
    ("bin/volta-shim", "bin tools layout.v*"),
    ("Cellar", "bin sbin lib libexec include share opt Cellar etc/ca-certificates etc/*/cert.pem"),
    ("nvm.sh", "nvm.sh alias"),
)

# The same for the folder above a `bin`. Every row that fits adds its parts.
_PREFIXES = (
    ("lib", "bin lib lib64 libexec include share pyvenv.cfg"),
    ("libexec", "bin libexec share"),
    (
        "conda-meta",
        "condabin compiler_compat *-conda-* ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf",
    ),
    ("lib/modules release", "conf jmods release"),  # A JDK
    ("boot bin/m2.conf", "boot conf/logging"),  # Maven
    ("pkg/tool VERSION", "api pkg src go.env VERSION"),
)

_MANIFESTS = "pyproject.toml setup.py package.json Cargo.toml go.mod pom.xml Gemfile Makefile"


def manager_parts(folder: str) -> list[str]:
    """Empty unless this is the root of a version manager."""
    return _parts(folder, _MANAGERS)


def prefix_parts(folder: str) -> list[str]:
    """Empty unless the programs in this folder's `bin` have more beside them."""
    return _parts(folder, _PREFIXES)


def is_project(folder: str) -> bool:
    if os.path.lexists(f"{folder}/.git") or os.path.lexists(f"{folder}/.hg"):
        return True
    if "/." in folder:
        return False  # Global packages and installed tools have manifests too.
    markers = (*_MANIFESTS.split(), ".venv", "venv/pyvenv.cfg", "node_modules/.bin")
    return any(os.path.lexists(f"{folder}/{marker}") for marker in markers)


def matching(folder: str, patterns: str) -> list[str]:
    found = (glob.glob(f"{glob.escape(folder)}/{pattern}") for pattern in patterns.split())
    return sorted(path for paths in found for path in paths)


def _parts(folder: str, layouts: tuple[tuple[str, str], ...]) -> list[str]:
    return [
        part
        for markers, parts in layouts
        if all(os.path.exists(f"{folder}/{marker}") for marker in markers.split())
        for part in matching(folder, parts)
    ]
