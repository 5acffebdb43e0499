#!/bin/sh
# The single-file examples, built by the lines that they give, and the Makefile's care for the shipped header.
. tests/harness.sh

# Brings the file, beside nothing else of the project than the header, and finds its own build line.
fetch_example() {
    mkdir examples
    cp "$project/nntrain.h" .
    cp "$project/examples/$1" examples
    build_line=$(sed -n 's|^[ */!]*Build: \([^*]*\).*|\1|p' "examples/$1")
}

# With the project's compiler. To save time the implementation comes from the command line's object, unless the second
# argument is `whole`.
build_example() {
    fetch_example "$1.c"
    made="-DNNTI_IMPLEMENTED '$(dirname "$program")/library.o'"
    if [ "${2:-}" = whole ]; then made=; fi
    check "$1.c does not build" sh -c "${CC:-cc} $made ${build_line#cc }"
}

# build_host FILE TOOL: without the optimiser, for this machine.
build_host() {
    command -v "$2" >/dev/null || skip_for_tool "$2 is not installed" || return
    fetch_example "$1"
    check "$1 does not build" sh -c "$(echo "$build_line" | sed 's/-O2/-O0/')"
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
    build_example fit_table whole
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

# The best radius is the cube root of 330000 / 2 pi, and the wall then the root of 1.5 / 26.44.
optimise_finds_the_best_can() {
    build_example optimise
    example 0 optimise
    between "$(number_after radius)" 37 38
    between "$(number_after wall)" 0.233 0.243
}

# Random runs would get within 0.5 of the least value, 0.398, about one time in four.
adaptive_runs_come_near_the_minimum() {
    build_example adaptive
    example 0 adaptive
    between "$(number_after cost)" 0.397 0.9
}

a_net_inside_a_formula_finds_the_friction_factor() {
    build_example formula
    example 0 formula
    between "$(number_after 'factor is')" 0.0221 0.0226
}

a_cxx_host_fits_and_throws() {
    build_host host.cpp c++ || return
    check "it fails" ./host >out
    between "$(number_after 'sin(1) is')" 0.84 0.843
    between "$(number_after 'sin(2) is')" 0.908 0.911
    check "it takes a wrong option" not ./host hiden=3 2>err
    has err hiden
}

fortran_fits_the_gas_law() {
    build_host fit.f90 gfortran || return
    check "it fails" ./fit >out
    between "$(number_after 'pressure is')" 110.3 111.4
}

make_leaves_a_current_header_untouched() {
    cp -R "$project/Makefile" "$project/install.mk" "$project/LICENSE" "$project/nntrain.h" "$project/src" "$project/tools" .
    touch -t 200001010000 nntrain.h
    touch -t 200001020000 later
    check "make failed" env MAKEFLAGS= make -s BUILD=build nntrain.h
    equal "$(find nntrain.h -newer later)" ""
    echo stale >>nntrain.h
    env MAKEFLAGS= make -s BUILD=build pack >out
    same nntrain.h "$project/nntrain.h"
}

run_tests fit_table_fits_numbers_and_classes classify_reads_the_digits demo_learns_the_curve_and_the_spirals \
    identify_simulates_the_tank adapt_follows_the_ageing_sensor optimise_finds_the_best_can \
    adaptive_runs_come_near_the_minimum a_net_inside_a_formula_finds_the_friction_factor \
    a_cxx_host_fits_and_throws fortran_fits_the_gas_law make_leaves_a_current_header_untouched
