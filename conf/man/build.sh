#!/bin/sh
# Usage: build.sh RETRYD VERSION <retryd.1.in >retryd.1
#
# Puts each command's --help in place of the line @COMMANDS@, so the two cannot differ.
set -eu

retryd=$1 version=$2

# Usage: describe [COMMAND [ACTION]]
describe() {
    help=$("$retryd" "$@" --help)
    names=$(echo "$help" | sed -En '/^(Commands|Actions):/,/^$/s/^  ([a-z]+) .*/\1/p')
    if [ -z "$names" ]; then
        printf '.SS "retryd %s"\n.nf\n' "$*"
        echo "$help" | sed -e '/^Usage:/d; /^Help Options:/,/^$/d; s/^Application Options:/Options:/' \
            -e 's/^  retryd \(.*\[OPTION\)/retryd \1/; s/…/.../g' \
            -e 's/\\/\\e/g; s/-/\\-/g; s/`/\\(ga/g; s/^[.'"'"']/\\\&&/'
        echo .fi
    fi
    for name in $names; do
        (describe "$@" "$name")
    done
}

while IFS= read -r line; do
    case $line in
    @COMMANDS@) describe ;;
    *@VERSION@*) printf '%s\n' "$line" | sed "s/@VERSION@/$version/" ;;
    *) printf '%s\n' "$line" ;;
    esac
done
