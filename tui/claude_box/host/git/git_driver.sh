#!/bin/sh
# Runs in a box before a git filter or merge driver, and stops one that cannot do its work there.
refuse() {
    printf 'claude-box: the git %s cannot run in this box: %s\n' "$1" "$2" >&2
    exit 1
}

action=$1 subject=$2
shift 2
case $action in
    refuse) refuse "$subject" "$1" ;;
    needs)
        for program; do
            command -v "$program" >/dev/null || [ -e "$program" ] ||
                refuse "$subject" "it needs $program, which the host has and the box lacks"
        done ;;
    is-hidden)
        case $(git check-attr claude-box-hidden -- "$subject" </dev/null) in
            *": set") ;;
            *) exit 1 ;;
        esac ;;
    none-hidden)
        hidden=$(git ls-files ":(top,attr:claude-box-hidden filter=$subject)" </dev/null) || exit
        [ -z "$hidden" ] || refuse "filter $subject" "it would stage the stand-in of a hidden file;\
 on the host, define it by clean and smudge, with no process in the repository's config" ;;
esac
