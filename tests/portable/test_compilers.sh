#!/bin/sh
# The header under each compiler, language, optimisation and switch, and among other code.
# shellcheck disable=SC2317 # the tests are called by name
# shellcheck source=tests/portable/tools.sh
. tests/portable/tools.sh
user=$project/tests/portable/switches.c
whole=-DNNTRAIN_IMPLEMENTATION

# Builds switches.c with the implementation, runs it, and lists its symbols.
try() {
    : >symbols
    compile "$@" $whole "$user" -o program -lm -pthread && nm program >symbols && works ./program
}

no_symbol() { check "it has $(grep -E "$1" symbols | head -n 5)" not grep -qE "$1" symbols; }

every_standard_is_clean() {
    need gcc clang || return
    for compiler in gcc clang; do
        for standard in c99 c17; do compile $compiler -std=$standard -O2 -fsyntax-only $whole "$user"; done
        for year in 11 14 17 20; do compile $compiler -x c++ -std=c++$year -O2 -fsyntax-only $whole "$user"; done
    done
}

every_switch_is_clean() {
    need gcc clang || return
    for compiler in gcc clang; do
        for switch in NNTRAIN_DOUBLE NNTRAIN_STATIC NNTRAIN_NO_THREADS NNTRAIN_NO_STDIO NNTRAIN_NO_SIMD OWN_ALLOCATOR \
            NNTRAIN_NO_READERS NNTRAIN_NO_EXPORT; do
            compile $compiler -std=c99 -fsyntax-only -D$switch $whole "$user"
        done
        for others in -DNNTRAIN_STATIC '-DNNTRAIN_NO_READERS -DNNTRAIN_NO_EXPORT'; do
            # shellcheck disable=SC2086 # several words
            compile $compiler -std=c99 -c -DNNTRAIN_NO_TRAIN $others "$project/cli/library.c"
        done
    done
}

every_switch_does_its_job() {
    need clang nm || return
    try clang -std=c99 -DNNTRAIN_DOUBLE -DOWN_ALLOCATOR && has out 'blocks taken'
    try clang -std=c99 -DNNTRAIN_NO_THREADS && no_symbol ' U pthread_'
    try clang -std=c99 -DNNTRAIN_NO_STDIO && no_symbol ' U (fopen|open|fread|rename)'
    try clang -std=c99 -DNNTRAIN_NO_SIMD && has out 'portable kernels'
    try clang -std=c99 -DNNTRAIN_NO_READERS -DNNTRAIN_NO_EXPORT && no_symbol 'nnt_data_load|nnt_model_export|nnt_page'
}

all_switches_work_together_at_the_smallest_size() {
    need gcc nm || return
    try gcc -std=c99 -Os -DOWN_ALLOCATOR -DNNTRAIN_DOUBLE -DNNTRAIN_STATIC -DNNTRAIN_NO_THREADS -DNNTRAIN_NO_STDIO \
        -DNNTRAIN_NO_SIMD
    no_symbol ' [A-Z] nnti?_| U (pthread_|fopen)'
}

fast_math_keeps_missing_values_and_errors() {
    need gcc clang nm || return
    for compiler in gcc clang; do try $compiler -std=c17 -O2 -ffast-math -DNNTRAIN_STATIC; done
}

it_runs_as_cxx() {
    need g++ clang++ nm || return
    try g++ -x c++ -std=c++11
    try clang++ -x c++ -std=c++20 -DNNTRAIN_DOUBLE
}

it_runs_under_tcc() {
    need tcc || return
    works tcc -Wall -Werror -I"$project" $whole "$user" -o program -lm && works ./program
}

it_gets_on_with_other_headers() {
    need gcc clang x86_64-w64-mingw32-gcc || return
    for compiler in gcc clang; do
        compile $compiler -fsyntax-only "$here/neighbours.c"
        compile $compiler -fsyntax-only -x c++ -std=c++17 "$here/neighbours.c"
    done
    compile x86_64-w64-mingw32-gcc -fsyntax-only "$here/neighbours.c"
}

a_renamed_copy_serves_c_and_cxx_units_and_exports_only_its_api() {
    need gcc g++ nm || return
    cp "$project/nntrain.h" nets.h
    printf '#define NNTRAIN_IMPLEMENTATION\n#include "nets.h"\n' >nets.c
    works gcc -c nets.c && nm -g --defined-only nets.o >symbols || return
    has symbols ' T nnt_fit'
    check "it exports $(grep -v ' T nnt_' symbols)" not grep -qv ' T nnt_' symbols
    compile gcc -c -DENTRY=first "$user" -o first.o
    compile g++ -x c++ "$user" -x none first.o nets.o -o program -pthread && works ./program
}

two_private_copies_share_a_program() {
    need clang || return
    compile clang -c $whole -DNNTRAIN_STATIC -DENTRY=first "$user" -o first.o
    compile clang -c $whole -DNNTRAIN_STATIC -DNNTRAIN_DOUBLE -DENTRY=second "$user" -o second.o
    compile clang "$here/two_units.c" first.o second.o -o program -lm -pthread && works ./program
    equal "$(grep -c squared out)" 2
}

declarations_bring_in_next_to_nothing() {
    need gcc || return
    echo '#include "nntrain.h"' >user.c
    compile gcc -E -P user.c && between "$(grep -c . out)" 100 1000
}

# The implementation lowers the optimisation of its cold half. This loop folds to a constant only at the full level.
code_after_the_header_is_optimised_as_before() {
    need gcc clang || return
    echo 'int sum(void) { int s = 0; for (int i = 0; i < 1000; i++) s += i; return s; }' >user.c
    for compiler in gcc clang; do
        compile $compiler -O2 -S -o - $whole -DNNTRAIN_STATIC -DNNTRAIN_NO_SIMD -include nntrain.h user.c || continue
        has out 499500
        lacks out nnt_fit
    done
}

run_tests every_standard_is_clean every_switch_is_clean every_switch_does_its_job \
    all_switches_work_together_at_the_smallest_size fast_math_keeps_missing_values_and_errors it_runs_as_cxx \
    it_runs_under_tcc it_gets_on_with_other_headers a_renamed_copy_serves_c_and_cxx_units_and_exports_only_its_api \
    two_private_copies_share_a_program declarations_bring_in_next_to_nothing code_after_the_header_is_optimised_as_before
