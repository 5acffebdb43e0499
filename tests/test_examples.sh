#!/bin/sh
# The single-file examples, built by the lines that they give, and the Makefile's care for the shipped header.
. tests/harness.sh

# Builds with the file's own line, but the project's compiler, beside nothing else of the project than the header.
build_example() {
    mkdir examples
    cp "$project/nntrain.h" .
    cp "$project/examples/$1.c" examples
    arguments=$(sed -n 's|^ \* Build: cc \([^*]*\).*|\1|p' "examples/$1.c")
    check "$1.c does not build" sh -c "${CC:-cc} $arguments"
}

# example STATUS NAME ARGUMENTS...
example() {
    wanted=$1 name=$2
    shift 2
    ${RUNNER:-} "./$name${EXE:-}" "$@" >out 2>err
    equal $? "$wanted"
}

number_after() { sed -n "s/.*$1 \([0-9][0-9.e-]*[0-9]\).*/\1/p" out; }

fit_table_fits_numbers_and_classes() {
    build_example fit_table
    volumes 200 1 >a.csv
    fruit 90 1 >b.csv
    example 0 fit_table a.csv a.nnt "target=height hidden=10"
    between "$(number_after 'height: RMSE')" 0 1
    check "no model was saved" test -s a.nnt
    example 0 fit_table b.csv b.nnt
    between "$(number_after accuracy)" 0.99 1
    example 1 fit_table absent.csv c.nnt
    has err "cannot open absent.csv"
}

classify_reads_the_digits() {
    build_example classify
    example 0 classify
    between "$(number_after accuracy:)" 0.75 1
    between "$(grep -c 'Shown \(.\), read \1 ' out)" 7 10
}

demo_learns_the_curve_and_the_spirals() {
    build_example demo
    example 0 demo
    between "$(number_after Marquardt:)" 0 0.001
    between "$(number_after samples:)" 0.05 0.11
    between "$(number_after points:)" 93 100
}

identify_simulates_the_tank() {
    build_example identify
    example 0 identify
    between "$(number_after RMSE:)" 0.01 0.02
}

adapt_follows_the_ageing_sensor() {
    build_example adapt
    example 0 adapt
    between "$(number_after calibration:)" 5 15
    between "$(number_after adapted:)" 0 0.5
}

make_leaves_a_current_header_untouched() {
    cp -R "$project/Makefile" "$project/LICENSE" "$project/nntrain.h" "$project/src" "$project/tools" .
    touch -t 200001010000 nntrain.h
    touch -t 200001020000 later
    check "make failed" env MAKEFLAGS= make -s BUILD=build nntrain.h
    equal "$(find nntrain.h -newer later)" ""
    echo stale >>nntrain.h
    env MAKEFLAGS= make -s BUILD=build pack >out
    same nntrain.h "$project/nntrain.h"
}

run_tests fit_table_fits_numbers_and_classes classify_reads_the_digits demo_learns_the_curve_and_the_spirals \
    identify_simulates_the_tank adapt_follows_the_ageing_sensor make_leaves_a_current_header_untouched
