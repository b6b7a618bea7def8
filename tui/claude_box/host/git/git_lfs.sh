#!/bin/sh
# git-lfs in a box: the box's own if it has one, or else the host's.
IFS=:
for folder in $PATH; do
    if [ -x "$folder/git-lfs" ] && ! [ "$folder/git-lfs" -ef "$0" ]; then
        exec "$folder/git-lfs" "$@"
    fi
done
lent=${0%/*}/../git/git-lfs
[ -x "$lent" ] && "$lent" version >/dev/null 2>&1 </dev/null && exec "$lent" "$@"
echo "claude-box: this box has no git-lfs, and the host has none that runs in it;" \
    "install git-lfs on the host, or in the container's image" >&2
exit 127
