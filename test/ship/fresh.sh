#!/bin/sh
# Usage: fresh.sh ROOT.tar STEP...
#
# Does what a newcomer does. In a minimal Debian with only git, make and micromamba added, it clones
# this repository's last commit from a git:// URL on loopback, and takes each STEP: a make target,
# or a path such as .ci/run. `demo` counts as working once its metrics show a redelivery, and it then
# ends cleanly on Ctrl-C.
set -eu

if [ "$1" != --inside ]; then
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    tar -C "$root" -xf "$1"
    shift
    git clone --quiet --bare --no-local . "$root/srv/retryd.git"
    cp "$0" "$root/srv/fresh.sh"
    cp "$(command -v micromamba)" "$root/usr/local/bin/"
    # Every process and mount ends with these namespaces.
    # shellcheck disable=SC2016 # For the inner shell.
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0"
        mount --rbind /dev "$0/dev"
        mount -t proc proc "$0/proc"
        exec chroot "$0" env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
            /srv/fresh.sh --inside "$@"
    ' "$root" "$@"
    exit
fi
shift

# Usage: await SECONDS COMMAND...
await() {
    left=$1
    shift
    until "$@"; do
        left=$((left - 1))
        [ "$left" -gt 0 ] || { echo "gave up waiting for: $*" >&2 && exit 1; }
        sleep 1
    done
}

demo_address() {
    kill -0 "$demo" || { cat /tmp/demo.log && exit 1; }
    address=$(grep -oE 'http://127\.0\.0\.1:[0-9]+' /tmp/demo.log | head -n 1)
    [ -n "$address" ]
}

has_redelivered() {
    perl -MIO::Socket::INET -e '
        $socket = IO::Socket::INET->new($ARGV[0]) or exit 1;
        print $socket "GET /metrics HTTP/1.0\r\n\r\n";
        exit !grep /^retryd_released_total.* [1-9]/, <$socket>' "${address#http://}"
}

try_demo() {
    # In a process group of its own and with SIGINT restored, as on a terminal.
    setsid env --default-signal=INT make demo >/tmp/demo.log 2>&1 &
    demo=$!
    await 1800 demo_address
    await 180 has_redelivered
    kill -INT "-$demo"
    wait "$demo" || true # make itself dies of the signal.
    cat /tmp/demo.log
    if grep -q '^make: .* Error' /tmp/demo.log; then
        exit 1
    fi
}

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends git make >/dev/null
port=$(perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1")->sockport')
git daemon --listen=127.0.0.1 --port="$port" --export-all --base-path=/srv /srv/retryd.git &
await 30 git clone --quiet "git://127.0.0.1:$port/retryd.git" /root/retryd
cd /root/retryd

for step; do
    case $step in
    demo) try_demo ;;
    */*) "$step" ;;
    *) make "$step" ;;
    esac
    echo "Works in a fresh Debian: $step"
done
