#!/bin/bash -p
# Posts the hook's payload on stdin to claude-box, and prints the reply. Any failure is status 2,
# at which an agent does not run the tool. With -p, bash reads no start-up file.
LC_ALL=C
fail() {
    echo "claude-box did not answer this hook, so the call is refused" >&2
    exit 2
}
payload=$(PATH=/usr/bin:/bin cat) || fail
exec 3<>/dev/tcp/127.0.0.1/@PORT@ || fail
trap fail PIPE
printf 'POST / HTTP/1.1\r\nhost: box\r\ncontent-length: %d\r\n\r\n%s' "${#payload}" "$payload" >&3
IFS= read -r -d '' -t 30 reply <&3
[[ $reply == "HTTP/1.1 200 "*$'\r\n\r\n'* ]] || fail
printf %s "${reply#*$'\r\n\r\n'}"
