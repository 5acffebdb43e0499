#!/bin/sh
# Models and a checkpoint from this machine, on emulated others. The big-endian and the 32-bit one also run the
# suites that read and write bytes, or those that CROSS_SUITES names.
# shellcheck disable=SC2317 # the tests are called by name
# shellcheck source=tests/portable/tools.sh
. tests/portable/tools.sh
suites=${CROSS_SUITES:-test_array_files test_model_file test_data}

# visit COMPILER RUNNER...
visit() {
    compiler=$1
    shift
    need cc "$compiler" "$1" && write_host_files || return
    compile "$compiler" -std=c99 -c "$project/tests/library.c" || return
    works "$compiler" -std=c99 -I"$project" -c "$project/tests/harness.c" || return
    link_and_run "$here/travel.c" "$@" || return
    for model in *-static.nnt *-dynamic.nnt; do same "$model" "$model.copy"; done
}

# link_and_run SOURCE RUNNER...
link_and_run() {
    source=$1
    shift
    works "$compiler" -std=c99 -static -I"$project" -I"$project/src" -I"$project/tests" "$source" library.o harness.o \
        -o program.exe -lm && works env TEST= NNTRAIN_SCRATCH="$PWD" NNTRAIN_DATA="$real_data" "$@" ./program.exe
}

run_suites() { for suite in $suites; do link_and_run "$(find "$project/tests/unit" "$project/tests/robustness" -name "$suite.c")" "$@"; done; }

big_endian_s390x() { visit s390x-linux-gnu-gcc qemu-s390x && run_suites qemu-s390x; }
i686_with_x87_arithmetic() { visit i686-linux-gnu-gcc qemu-i386 && run_suites qemu-i386; }
aarch64() { visit aarch64-linux-gnu-gcc qemu-aarch64; }
x86_without_avx() { visit x86_64-linux-gnu-gcc qemu-x86_64 -cpu Nehalem; }

# The server is that of this prefix alone.
windows() {
    need wine wineserver || return
    export WINEPREFIX="$PWD/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LC_ALL=C.UTF-8
    visit x86_64-w64-mingw32-gcc wine
    if [ -d "$WINEPREFIX" ]; then wineserver -k && wineserver -w; fi
}

run_tests big_endian_s390x i686_with_x87_arithmetic aarch64 x86_without_avx windows
