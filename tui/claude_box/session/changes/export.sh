#!/bin/sh
# Runs in a box that has the copy read-only and no network. For each repository, it commits the
# uncommitted work and packs the commits that the user lacks. git gets a git folder that the host
# prepared, so none of the copy's configuration or hooks applies, and nothing in the copy changes.
#
# Arguments, three for each repository, submodules first: its folder of files, its work tree, and
# the parent's folder of files.
set -eu
export GIT_LITERAL_PATHSPECS=1 GIT_NO_REPLACE_OBJECTS=1 GIT_TERMINAL_PROMPT=0

borrow() {
    for path in "$1"/*; do
        name=${path##*/}
        case $name in
            HEAD | index) cp -p "$path" "$GIT_DIR/$name" ;;
            config* | commondir | hooks | info | lfs | logs | modules | worktrees | *.lock) ;;
            objects) ln -s "$path" "$GIT_DIR/borrowed" ;;
            *) ln -s "$path" "$GIT_DIR/$name" ;;
        esac
    done
}

# Prints the newest of HEAD's commits that the user had at the launch, or else the empty tree.
start() {
    if [ -n "$head" ]; then
        git rev-list --ignore-missing --topo-order --boundary "$head" --stdin \
            <"$out/at-launch" >"$out/history"
        [ -s "$out/history" ] || { echo "$head"; return; }
        sed -n 's/^-//p' "$out/history" | head -n 1 | grep . && return
    fi
    git hash-object -t tree /dev/null
}

# This is `git add -A`, which would run git in each submodule with that one's configuration.
add_all() {
    xargs -0 git ls-files -z -- <"$out/protected" |
        git update-index -z --skip-worktree --stdin 2>/dev/null || :
    changed="git diff-files -z --name-only --ignore-submodules=dirty"
    $changed --diff-filter=D >"$out/paths"
    git update-index -z --force-remove --stdin <"$out/paths"
    { $changed && git ls-files -z --others --exclude-standard; } >"$out/paths"
    git update-index -z --add --remove --replace --stdin <"$out/paths"
    git update-index -z --index-info <"$out/submodules"
    xargs -0 git reset -q "$(start)" -- <"$out/protected"
}

export_one() {
    git_folder=$(git rev-parse --resolve-git-dir "$work_tree/.git" 2>/dev/null) || return 0
    export GIT_DIR="$out/git" GIT_WORK_TREE="$work_tree"
    cd "$work_tree"
    borrow "$git_folder"
    head=$(git rev-parse -q --verify HEAD || :)
    [ -f "$GIT_DIR/index" ] || [ -z "$head" ] || git read-tree "$head"
    add_all
    tree=$(git write-tree)
    if [ -n "$head" ]; then before=$(git rev-parse "$head^{tree}"); else before=$(start); fi
    tip=$head
    if [ "$tree" != "$before" ]; then
        if ! git -c user.useConfigOnly var GIT_COMMITTER_IDENT >/dev/null 2>&1; then
            git config user.name claude-box
            git config user.email claude-box@localhost
        fi
        tip=$(git commit-tree ${head:+-p "$head"} "$tree" <"$out/message")
    fi
    if [ -n "$tip" ]; then
        git rev-list --ignore-missing --objects "$tip" --stdin <"$out/present" >"$out/objects"
        git pack-objects -q --stdout --delta-base-offset <"$out/objects" >"$out/pack"
        if [ -n "$parent" ]; then
            printf '160000 %s\t%s\0' "$tip" "$(cat "$out/path")" >>"$parent/submodules"
        fi
    fi
    git ls-files -z -v >"$out/files"
    echo "$head $tip" >"$out/commits"
}

while [ $# -gt 0 ]; do
    out=$1 work_tree=$2 parent=$3
    shift 3
    (export_one)
done
