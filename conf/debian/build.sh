#!/bin/sh
# Usage: build.sh WORK LIBRDKAFKA VERSION MAINTAINER OUT
#
# Turns the tree that `make install` left in WORK/debian/retryd into a package in the folder OUT.
# LIBRDKAFKA is the folder of the library that the package carries.
set -eu
umask 022

here=$(dirname "$0")
work=$1 librdkafka=$2 version=$3 maintainer=$4 out=$5
tree=$work/debian/retryd

strip --remove-section=.comment "$tree/usr/bin/retryd"
gzip -9n "$tree/usr/share/man/man1/retryd.1"

# The libraries that are built into the program.
for package in node-diff libnanopb-dev; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$tree/usr/share/doc/retryd/licenses/$package"
done

install -D -m 644 -t "$tree/usr/lib/retryd" "$librdkafka/lib/librdkafka.so.1"
install -D -m 644 -t "$tree/usr/share/doc/retryd/licenses/librdkafka" "$librdkafka"/LICENSE*
# shellcheck disable=SC2016 # The loader expands it.
patchelf --set-rpath '$ORIGIN/../lib/retryd' "$tree/usr/bin/retryd"

install -d "$tree/DEBIAN"
install -m 755 "$here/postinst" "$here/prerm" "$here/postrm" "$tree/DEBIAN"
echo /etc/retryd/retryd.ini >"$tree/DEBIAN/conffiles"
(cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)

# dpkg-shlibdeps wants to stand in a source package.
echo 'Source: retryd' >"$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 debian/retryd/usr/bin/retryd \
    debian/retryd/usr/lib/retryd/librdkafka.so.1)

cat >"$tree/DEBIAN/control" <<END
Package: retryd
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$tree" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, systemd | systemd-standalone-sysusers | systemd-sysusers, systemd | systemd-standalone-tmpfiles | systemd-tmpfiles
Recommends: ca-certificates
Section: net
Priority: optional
Description: retry service for Apache Kafka
 Stores the records that consumers failed on, redelivers them when they are
 due, and keeps the last failures as dead letters to inspect, edit and replay.
END

dpkg-deb --root-owner-group --build "$tree" "$out"
