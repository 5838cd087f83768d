#!/bin/sh
# Usage: debian-root.sh OUT.tar
#
# Makes a minimal Debian root of this machine's release, from the mirror that its apt uses.
set -eu

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # The format is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $release" 'Component: main' \
    'Origin: Debian' | head -n 1)
if [ -z "$mirror" ]; then
    echo "This needs Debian, with apt's lists fetched: apt-get update" >&2
    exit 1
fi

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
# Its mounts end with the namespace, whatever happens.
unshare --mount debootstrap --variant=minbase "$release" "$root" "$mirror" >/dev/null
rm -f "$root"/var/cache/apt/archives/*.deb

# So that it reaches the package registries as this machine does.
cp /etc/hosts "$root/etc/hosts"
if [ -d /usr/local/share/ca-certificates ]; then
    cp -RL /usr/local/share/ca-certificates "$root/usr/local/share"
fi
mkdir -p "$(dirname "$1")"
tar -C "$root" -cf "$1" .
