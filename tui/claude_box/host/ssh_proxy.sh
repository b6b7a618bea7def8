#!/usr/bin/env bash
# ssh's ProxyCommand in a box: ssh_proxy.sh GATEWAY_PORT HOST PORT.
# It needs only bash, which Claude Code needs too. nc and socat are often not installed.
host=$2
[[ $host == *:* ]] && host="[$host]"
exec 3<>"/dev/tcp/127.0.0.1/$1" || exit
printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$host:$3" "$host:$3" >&3
read -r _ status _ <&3
while read -r header <&3 && [[ $header != $'\r' ]]; do :; done
if [[ $status != 200 ]]; then
    cat <&3 >&2
    exit 1
fi
cat <&0 >&3 &
exec cat <&3
