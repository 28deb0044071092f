#!/bin/bash
# install.sh add|remove PREFIX SOURCE:PLACE...: puts files in their places under the prefix, or takes them away.
set -euo pipefail

action=$1 prefix=$2
[[ $prefix != \~/* ]] || prefix=$HOME/${prefix#\~/} # sh leaves the tilde in `make install PREFIX=~/.local`
umask 022

add() {
    local mode=644

    [[ $2 != bin/* ]] || mode=755
    install -D -m $mode "$1" "$prefix/$2" && return
    echo "Cannot install under $prefix. Use sudo, or name a folder of your own, such as PREFIX=~/.local." >&2
    exit 1
}

for pair in "${@:3}"; do
    if [ "$action" = add ]; then
        add "${pair%%:*}" "${pair#*:}"
    else
        rm -f "$prefix/${pair#*:}"
    fi
done

# Only the folders that are ours alone go, and only if nobody has put a file there.
for folder in "$prefix"/{lib,share/doc}/keelmq; do
    [ "$action" = add ] || [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
done
