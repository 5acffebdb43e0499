#!/bin/sh
# Builds the MEX file with Octave, and runs nntrain.tst.
. tests/harness.sh

the_functions_work_in_octave() {
    command -v mkoctfile >/dev/null || skip_for_tool "Octave's mkoctfile is not installed" || return
    mex=${BUILD:-build}/octave
    case $mex in /*) ;; *) mex=$project/$mex ;; esac
    octave-cli --no-init-file --no-history --path "$project/matlab" --path "$mex" \
        --eval "[passed, all] = test('$project/tests/matlab/nntrain.tst', 'quiet', stdout); exit(passed < all || all < 15)" >out 2>&1
    status=$?
    check "$(grep -A 5 '^!!!' out || cat out)" test $status -eq 0
}

run_tests the_functions_work_in_octave
