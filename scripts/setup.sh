# shellcheck shell=sh
# Sourced by the other scripts: makes .venv and gets what is missing. It speaks only on stderr
# and never reads stdin, since both belong to the command that follows.

root=$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)
venv=$root/.venv

fail() {
    printf 'claude-box: %s\n' "$@" >&2
    exit 125
}

# The same answer as tui/claude_box/cli/__init__.py gives, before anything is installed.
require_linux() {
    advice="Install it in a Linux virtual machine, and run it there."
    case $(uname -sr) in
        Linux*-Microsoft)
            system=WSL1 advice="Convert the distribution to WSL2: wsl --set-version NAME 2" ;;
        Linux*) return ;;
        MINGW* | MSYS* | CYGWIN*)
            system=Windows advice="Install it in a WSL2 distribution, and run it there." ;;
        Darwin*) system=macOS ;;
        *) system=$(uname -s) ;;
    esac
    fail "a box needs a Linux kernel, and this is $system
  $advice
  That has never been tried. See docs/guides/first-session.md#macos-and-windows"
}

install_package() {
    if command -v apt-get; then command="apt-get update -qq && apt-get install -y -qq $1"
    elif command -v dnf; then command="dnf install -y $1"
    elif command -v pacman; then command="pacman -S --needed --noconfirm $1"
    elif command -v zypper; then command="zypper --non-interactive install $1"
    else fail "install $1 with your package manager, then run this again"
    fi >/dev/null
    if [ "$(id -u)" = 0 ]; then
        sh -c "$command" </dev/null >&2 || fail "could not install $1"
        return
    fi
    (: </dev/tty) 2>/dev/null || fail "$1 is missing. Install it: sudo sh -c '$command'"
    printf "%s is missing. Run sudo sh -c '%s'? [y/N] " "$1" "$command" >/dev/tty
    read -r answer </dev/tty
    case $answer in
        [yY]*) sudo sh -c "$command" <&2 >&2 || fail "could not install $1" ;;
        *) fail "$1 is needed" ;;
    esac
}

make_venv() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11; do
        "$python" -Ic 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
        # Debian and Ubuntu ship this part of Python as a package of its own.
        "$python" -Ic 'import ensurepip' 2>/dev/null || install_package "${python##*/}-venv"
        "$python" -Im venv --clear "$venv" >&2 || fail "could not make $venv"
        return
    done
    fail "Python 3.11 or later is needed"
}

# is_current NAME: the step was done since the checkout moved or its dependencies changed.
is_current() {
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [ -x "$venv/bin/python" ] && [ "$(cat "$venv/.done-$1" 2>/dev/null)" = "$wanted" ]
}

mark_done() {
    printf '%s' "$wanted" >"$venv/.done-$1"
}

pip() {
    (cd "$root" && "$venv/bin/python" -Pm pip "$@" --quiet -c constraints.txt </dev/null >&2) ||
        fail "pip could not get what claude-box needs"
}

# prepare [EXTRA]
prepare() {
    command -v bwrap >/dev/null && is_current "install-$1" && return
    require_linux
    command -v bwrap >/dev/null || install_package bubblewrap
    is_current "install-$1" && return
    echo "claude-box: setting up $venv" >&2
    "$venv/bin/python" -Ic 'import pip' 2>/dev/null || make_venv
    pip install --editable ".${1:+[$1]}"
    "$venv/bin/python" -Im compileall -q "$root/tui" >&2
    mark_done "install-$1"
}
