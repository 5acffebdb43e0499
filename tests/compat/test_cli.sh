#!/bin/sh
# The command line and the header's switches still do what each release's tests ask of them.
. tests/harness.sh

scripts_written_for_each_release_run() {
    for script in "$project"/tests/compat/*/cli.sh; do
        # shellcheck disable=SC2086 # the words of a command
        (cd "$project" && sh "$script" ${RUNNER:-} "$program") >out 2>&1
        check "$(cat out)" grep -q '^[1-9][0-9]* passed, 0 failed' out
    done
}

switches_keep_their_meanings() {
    for source in "$project"/tests/compat/*/switches.c; do
        call=$source
        # shellcheck disable=SC2086 # the words of a command
        check "it does not build" ${CC:-cc} -std=c99 -I"$project" "$source" -lm -o "switches${EXE:-}"
        built=$PWD/switches${EXE:-}
        (cd "$project" && ${RUNNER:-} "$built") >out 2>&1
        check "$(cat out)" grep -q '^[1-9][0-9]* passed, 0 failed' out
    done
}

run_tests scripts_written_for_each_release_run switches_keep_their_meanings
