#!/bin/sh
# Usage: packages.sh NEED...
#
# Makes sure that each NEED is on this machine. A NEED is PACKAGE=PROBE: the Debian package, and how
# to tell that it is there: <header.h>, pc:pkg-config-name, python:module, or a command.
# On Debian and Ubuntu it installs what is missing. Elsewhere it names it and fails.
set -eu

is_present() {
    case $1 in
    '<'*) echo "#include $1" | "${CC:-cc}" -E - >/dev/null 2>&1 ;;
    pc:*) pkg-config --exists "${1#pc:}" 2>/dev/null ;;
    python:*) python3 -c "import ${1#python:}" 2>/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# One at a time, since make may run several and apt refuses a second.
exec 9<"$0"
flock 9

missing=
for need; do
    is_present "${need#*=}" || missing="$missing ${need%%=*}"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these first (Debian's names):$missing" >&2
    exit 1
fi

as_root=
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing missing packages:$missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086 # One word a package.
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
