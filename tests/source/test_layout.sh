#!/bin/sh
# The shape of src/: its folders and files depend one way, and each file says what it is for.
. tests/harness.sh

# on_sources ROOT ARGUMENTS...: runs awk over a tree. The public declarations are parts of a header, and are left out.
on_sources() (
    cd "$1" && shift || exit
    for file in src/*/*.* src/*/*/*.*; do
        case $file in src/api/* | src/mpi/api.h | *'*'*) ;; *) set -- "$@" "$file" ;; esac
    done
    awk "$@"
)

uses_out_of_order() { on_sources "$1" -f "$project/tests/source/order.awk" "$project/docs/architecture.md"; }

cycles() { on_sources "$1" -f "$project/tests/source/calls.awk" | { tsort >/dev/null; } 2>&1; }

# The opening comment starts with a word, and ends a sentence.
files_without_a_job() {
    on_sources "$1" '
        FNR == 1 { open = /^\/\* [A-Za-z]/; if (!open) print FILENAME }
        open && /\.( |$)/ { open = 0 }
        open && /\*\// { open = 0; print FILENAME }'
}

a_folder_uses_only_those_above_it() {
    uses_out_of_order "$project" >found 2>&1
    empty found
}

no_files_call_one_another_in_a_cycle() {
    cycles "$project" >found
    empty found
}

each_file_opens_with_its_job() {
    files_without_a_job "$project" >found 2>&1
    empty found
}

faults_of_each_kind_are_found() {
    mkdir -p src/base src/train src/extra
    printf '%s\n' '#include "train/loop.h"' 'static void nnti_low(void) { nnti_high(); }' >src/base/low.c
    printf '%s\n' '/* Calls upwards. */' '#include "base/base.h"' 'NNTI_FN void nnti_high(void) {}' >src/train/high.c
    echo '/* no sentence */' >src/extra/stray.c
    uses_out_of_order . >found
    has found "src/base/low.c includes from train/"
    has found "src/base/low.c calls nnti_high() of train/"
    has found "src/extra/stray.c is in a folder that is not listed"
    lacks found high.c
    equal "$(cycles .)" ""
    printf '%s\n' '/* Calls. */' 'NNTI_FN void nnti_ping(void) { nnti_pong(); }' >src/train/ping.c
    printf '%s\n' '/* Calls back. */' 'NNTI_FN void nnti_pong(void) { nnti_ping(); }' >src/train/pong.c
    cycles . >found
    has found src/train/pong.c
    equal "$(files_without_a_job . | sort | xargs)" "src/base/low.c src/extra/stray.c"
}

run_tests a_folder_uses_only_those_above_it no_files_call_one_another_in_a_cycle \
    each_file_opens_with_its_job faults_of_each_kind_are_found
