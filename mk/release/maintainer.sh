#!/bin/bash
# Prints who is building the package: the person whom Debian's variables name, or else git's settings, or the account.
set -euo pipefail

name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || id -un)}
address=${DEBEMAIL:-$(git config user.email 2>/dev/null || echo "$(id -un)@localhost")}

# DEBEMAIL may hold both.
[[ $address != *\<* ]] || exec echo "$address"
echo "$name <$address>"
