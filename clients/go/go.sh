#!/bin/sh
# Usage: go.sh ARGUMENT...
#
# Runs a go command that is new enough for this module: the machine's own, if it is.
# Go 1.21 and later can fetch a newer toolchain themselves, as a checksummed module. Debian 12 has
# Go 1.19, so there the go command of its backports is unpacked under build/ to do that.
set -eu

toolchain=go1.27.3
backport=1.23
root=$(cd "$(dirname "$0")/../.." && pwd)
unpacked=$root/build/go-backport

# Succeeds if the go on the PATH is 1.$1 or later.
has_go() {
    minor=$(GOTOOLCHAIN=local go env GOVERSION 2>/dev/null | sed -n 's/^go1\.\([0-9]*\).*/\1/p')
    [ "${minor:-0}" -ge "$1" ]
}

# Uses package lists of its own, so the machine's apt sources stay as they are.
unpack_backport() (
    mirror=$(apt-get indextargets --no-release-info --format "\$(REPO_URI)" 'Release: bookworm' | head -n 1)
    if [ -z "$mirror" ]; then
        echo "Install Go 1.21 or later first." >&2
        exit 1
    fi
    "$root/test/setup/packages.sh" ca-certificates=update-ca-certificates
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    mkdir -p lists/partial
    echo "deb $mirror bookworm-backports main" >sources.list
    set -- -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)"
    apt-get "$@" update
    apt-get "$@" download golang-$backport-go
    dpkg-deb --extract ./*.deb files
    mkdir -p "$root/build"
    mv -T files/usr/lib/go-$backport "$unpacked" || [ -d "$unpacked" ] # A parallel run may be first.
)

if ! has_go 26; then
    if ! has_go 21; then
        [ -d "$unpacked" ] || unpack_backport >&2
        PATH=$unpacked/bin:$PATH
    fi
    export GOTOOLCHAIN=$toolchain
fi
exec go "$@"
