#!/bin/sh
# Fails if a module includes one above it, or a library that belongs to another.
set -eu
cd "$(dirname "$0")/../../modules"

status=0
forbid() {
    pattern=$1
    shift
    if grep -rnE --include='*.[ch]' "^#include [\"<]($pattern)" "$@"; then status=1; fi
}

forbid '(demo|doctor)/' cli http service store kafka core base
forbid 'cli/' http service store kafka core base
forbid 'http/' service store kafka core base
forbid 'service/' store kafka core base
forbid 'store/' kafka core base
forbid 'kafka/' store core base
forbid 'core/' base
forbid 'sqlite3' --exclude-dir=store .
forbid 'librdkafka/' --exclude-dir=kafka --exclude-dir=demo .
exit $status
