"""Shell completion. Each shell's script hands the words to `claude-box --complete`.

The answer's first line says which paths fit, `dirs`, `files` or `none`, since shells complete
paths better than we could. Each further line is a word that fits.
"""

import contextlib
import sys

from claude_box.cli.parsing.table import COMMANDS, OPERANDS, find_command
from claude_box.cli.parsing.words import SHORT, Option, split
from claude_box.config.lookup import ProfileLookup
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.store.sessions import Store

SCRIPTS = {
    "bash": r"""_claude_box() {
    local word words=() answer current=${COMP_WORDS[COMP_CWORD]}
    # bash makes three words of --option=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $word == = ]] || words+=("$word"); done
    [[ $current == = ]] && current=
    mapfile -t answer < <(claude-box --complete "${words[@]}" "${current//\\/}" 2>/dev/null)
    COMPREPLY=()
    for word in "${answer[@]:1}"; do COMPREPLY+=("$(printf %q "$word")"); done
    case ${answer[0]} in
        dirs) compopt -o plusdirs ;;
        files) compopt -o default ;;
    esac
}
complete -F _claude_box claude-box
""",
    "zsh": r"""#compdef claude-box
_claude_box() {
    local -a answer
    answer=("${(@f)$(claude-box --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
    compadd -- "${(@)answer[2,-1]}"
    compset -P '--*='
    case $answer[1] in
        dirs) _path_files -/ ;;
        files) _files ;;
    esac
    (( compstate[nmatches] ))
}
if [[ $funcstack[1] == _claude-box ]]; then _claude_box; else compdef _claude_box claude-box; fi
""",
    "fish": r"""function __claude_box
    set -l current (commandline -ct)
    set -l words (commandline -opc)
    set -l answer (claude-box --complete $words[2..] (string unescape -- "$current") 2>/dev/null)
    string join \n -- $answer[2..]
    switch "$answer[1]"
        case dirs
            __fish_complete_directories "$current" ''
        case files
            __fish_complete_path "$current"
    end
end
complete -c claude-box -f -a '(__claude_box)'
""",
}

_PATHS = {"DIR": "dirs", "FILE": "files", "NAME|FILE": "files", "PATTERN": "files", "PATH": "files"}


def print_script(shell: str) -> int:
    sys.stdout.write(SCRIPTS[shell])
    return 0


def complete(arguments: list[str]) -> int:
    """Prints what could replace the last argument, which is the word under the cursor."""
    *before, current = arguments or [""]
    paths, words = "none", list[str]()
    with contextlib.suppress(ClaudeBoxError, OSError):  # A line with a mistake completes nothing.
        paths, words = _candidates(before, current)
    print(paths, *(w for w in words if w.startswith(current) and w.isprintable()), sep="\n")
    return 0


def _candidates(before: list[str], current: str) -> tuple[str, list[str]]:
    if before == ["profile"]:
        return "none", [name.split()[1] for name in COMMANDS if " " in name]
    name, rest = find_command(before)
    command = COMMANDS[name or "run"]
    options = command.all_options
    if "--" in rest or (command.takes_command and rest):
        return "files", []
    last = options.get(SHORT.get(rest[-1], rest[-1])) if rest else None
    if last and last.needs_value:
        return _values(last)
    flag, equals, _ = current.partition("=")
    if equals and flag in options:
        paths, words = _values(options[flag])
        return paths, [f"{flag}={word}" for word in words]
    if current.startswith("-"):
        return "none", sorted([*options, *(() if before else ("--version",))])
    if not before:
        return "dirs", sorted({name.split()[0] for name in COMMANDS})
    bare = split(rest, options).bare
    left = command.operands[len(bare) :] or [each for each in command.operands if "..." in each]
    return _operand(left[0].strip("[]. ")) if left else ("dirs" if command.plans else "none", [])


def _values(option: Option) -> tuple[str, list[str]]:
    words = _profiles() if option.value == "NAME|FILE" else list(option.choices)
    return _PATHS.get(option.value, "none"), words


def _operand(operand: str) -> tuple[str, list[str]]:
    if operand == "SESSION":
        records = Store(Folders.of_user()).list()
        return "none", [name for each in records for name in (each.label, each.id) if name]
    if operand == "PROFILE":
        return "none", _profiles()
    kind = OPERANDS.get(operand)
    return _PATHS.get(operand, "none"), list(kind.choices if kind else ())


def _profiles() -> list[str]:
    return list(ProfileLookup(Folders.of_user()).names())
