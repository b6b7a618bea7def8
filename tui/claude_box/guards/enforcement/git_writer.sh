#!/bin/sh
# git, in a box where a repository's config is a mount point, which git cannot rename a file over.
# A command that may write the config runs on a stand-in for the git folder, in which the config is
# a plain file and all else is a symlink. The config is then copied back.
git=$(IFS=:; passed=; for folder in $PATH; do
    if [ "$folder/git" -ef "$0" ]; then passed=1
    elif [ "$passed" ] && [ -x "$folder/git" ]; then printf %s "$folder/git"; exit
    fi
done; exit 1) || { echo "git: command not found" >&2; exit 127; }

# Sets `verb`. If that may write the config, finds the git folder and the hooks that it would use.
locate() {
    count=$# verb= is_value=
    for word; do
        if [ "$is_value" ]; then is_value=
        else case $word in
            -C | -c | --git-dir | --work-tree | --namespace) is_value=1 ;;
            -*) ;;
            *) verb=$word; break ;;
        esac fi
        set -- "$@" "$word"
    done
    shift $count
    case $verb in config | remote | branch | push | checkout | switch | submodule) ;; *) return 1 ;; esac
    common=$("$git" "$@" rev-parse --path-format=absolute --git-common-dir 2>/dev/null) &&
        grep -qF " $(printf %s "$common" | sed 's/ /\\040/g')/config rw" /proc/self/mountinfo &&
        hooks=$("$git" "$@" rev-parse --path-format=absolute --git-path hooks)
}
[ -z "$GIT_COMMON_DIR" ] && locate "$@" && work=$(mktemp -d) || exec "$git" "$@"

stand_in=$work/top/.git
mkdir -p "$stand_in" "$work/hooks"
ln -s "$common"/* "$stand_in"
rm "$stand_in/config"
cp "$common/config" "$work/before" && cp "$work/before" "$stand_in/config" || exit 128
if grep -qF ../ "$work/before"; then  # An include can be relative to the config.
    for entry in "${common%/*}"/* "${common%/*}"/.[!.]*; do ln -sT "$entry" "$work/top/${entry##*/}"; done
fi 2>/dev/null

# A hook may work in other repositories, so it must not inherit the stand-in.
parameters=$GIT_CONFIG_PARAMETERS
if [ $verb != config ] && [ $verb != submodule ]; then
    parameters="${parameters:+$parameters }'core.hookspath=$work/hooks'"
    for hook in "$hooks"/*; do
        case ${hook##*/} in *.* | \*) continue ;; esac
        cat >"$work/hooks/${hook##*/}" <<'END'
#!/bin/sh
unset GIT_COMMON_DIR
GIT_CONFIG_PARAMETERS=$CLAUDE_BOX_GIT_PARAMETERS
hook=$(git rev-parse --git-path hooks)/${0##*/}
[ ! -x "$hook" ] || exec "$hook" "$@"
END
    done
    chmod -R +x "$work/hooks"
fi

trap : INT TERM
CLAUDE_BOX_GIT_PARAMETERS=$GIT_CONFIG_PARAMETERS GIT_CONFIG_PARAMETERS=$parameters \
    GIT_COMMON_DIR=$stand_in "$git" "$@"
status=$?

cmp -s "$work/before" "$stand_in/config" || cat "$stand_in/config" >"$common/config" || status=128
for entry in "$stand_in"/*; do  # What git has added or replaced, such as HEAD.
    [ -L "$entry" ] || [ "${entry##*/}" = config ] || mv -f "$entry" "$common/"
done
rm -rf "$work"
exit $status
