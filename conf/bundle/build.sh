#!/bin/sh
# Usage: build.sh TREE CONDA LAUNCHER JSDIFF
#
# Adds to the tree that `make install` made every library that the program needs, down to the loader,
# and the licence of each. CONDA is the environment that librdkafka comes from.
set -eu
umask 022

tree=$1 conda=$(realpath "$2") launcher=$3 jsdiff=$(realpath "$4")
licenses=$tree/licenses

# Usage: credit FILE PACKAGE VERSION ORIGIN
credit() {
    if [ -z "$(find "$licenses/$2" -type f -size +0)" ]; then
        echo "found no licence for $1, of the package $2" >&2
        exit 1
    fi
    printf '%-28s %-22s %-28s %s\n' "$@" >>"$licenses/INDEX"
}

# Usage: credit_conda FILE ORIGINAL
credit_conda() {
    record=$(grep -lF "\"${2#"$conda"/}\"" "$conda"/conda-meta/*.json)
    package=$(jq -r .name "$record")
    mkdir -p "$licenses/$package"
    # Most have theirs beside the files that they install, and some among them.
    beside=$(jq -r .extracted_package_dir "$record")/info/licenses
    if [ -d "$beside" ]; then
        cp -RL "$beside/." "$licenses/$package"
    fi
    jq -r '.files[] | select(test("^share/licenses/|^share/doc/.*/LICENSE"))' "$record" |
        while read -r file; do cp -L "$conda/$file" "$licenses/$package"; done
    credit "$1" "$package" "$(jq -r '.version + "-" + .build' "$record")" conda-forge
}

# Usage: credit_debian FILE ORIGINAL
credit_debian() {
    # dpkg knows a file by its place before /usr was merged, or after.
    owner=$(dpkg-query --search "*${2#/usr}" | sed -n '/^diversion/!s/[:,] .*//p' | head -n 1)
    package=${owner%:*}
    install -D -m 644 "/usr/share/doc/$package/copyright" "$licenses/$package/copyright"
    version=$(dpkg-query --show --showformat '${Version}' "$owner")
    credit "$1" "$package" "$version" "$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release)"
}

# Usage: carry FILE ORIGINAL MODE
carry() {
    original=$(realpath "$2")
    install -D -m "$3" "$original" "$tree/$1"
    case $original in
    "$conda"/*) credit_conda "$1" "$original" ;;
    *) credit_debian "$1" "$original" ;;
    esac
}

mkdir -p "$tree/libexec" "$licenses"
cat >"$licenses/INDEX" <<'END'
What this bundle carries besides retryd: each file, its package, and where that package and its
source are published. A package's licence is in the folder of its name. common-licenses/ has the
texts that those refer to. Each library can be replaced by another build of it.

END

program=$tree/libexec/retryd.bin
strip -o "$program" "$tree/bin/retryd"
install -m 755 "$launcher" "$tree/bin/retryd"

loader=$(readelf --program-headers "$program" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
carry libexec/retryd "$loader" 755
needed=$("$loader" --library-path "$conda/lib" --list "$program")
echo "$needed" | sed -n 's/^\s*\([^/ ]*\) => \(.*\) (0x.*/\1 \2/p' | sort |
    while read -r name path; do carry "lib/$name" "$path" 644; done
carry ssl/cacert.pem "$conda/ssl/cacert.pem" 644

# What is built in.
credit_debian libexec/retryd.bin "$jsdiff"
credit_debian libexec/retryd.bin "$(realpath "$(cc -print-file-name=libprotobuf-nanopb.a)")"
credit_debian bin/retryd "$(realpath "$(cc -print-file-name=libc.a)")"
cp -RL /usr/share/common-licenses "$licenses"
chmod -R u=rwX,go=rX "$tree"
