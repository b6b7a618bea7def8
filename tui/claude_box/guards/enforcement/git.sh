#!/bin/sh
# git, in a box where a `!` line of a .gitignore overrules the list of stand-ins to pass over.
git=$(IFS=:; for folder in $PATH; do
    [ -x "$folder/git" ] && ! [ "$folder/git" -ef "$0" ] && printf %s "$folder/git" && break
done) || { echo "git: command not found" >&2; exit 127; }
case " $* " in
    *" add "* | *" stage "*) "$git" "$@" ;;
    *) exec "$git" "$@" ;;
esac
status=$?

unstage() (
    cd "${1%/*}" || exit
    name=./${1##*/}
    if [ "$("$git" rev-parse -q --verify ":$name")" = "$("$git" hash-object "$name")" ]; then
        "$git" --literal-pathspecs reset -q -- "$name"
    fi
) 2>/dev/null

while IFS= read -r stand_in; do unstage "$stand_in"; done <"${0%/*}/../git/stand-ins"
exit $status
