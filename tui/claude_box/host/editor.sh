#!/bin/sh
# editor [--graphical] PROGRAM [OPTION...] FILE: runs the user's editor, or else one that the box has.
if [ "$1" = --graphical ]; then
    problem="$2 needs your desktop"
else
    command -v "$1" >/dev/null && exec "$@"
    problem="$1 is not in the box"
fi
for file; do :; done
for other in nano vim vi; do
    if command -v $other >/dev/null; then
        echo "claude-box: $problem, so $other opens instead" >&2
        exec $other "$file"
    fi
done
echo "claude-box: $problem, and the box has no nano, vim or vi; name an editor with --env EDITOR=" >&2
exit 127
