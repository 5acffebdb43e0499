#!/bin/sh
# The library's tests of groups, on one to four ranks of each MPI, and the example.
. tests/mpi/launch.sh

run_part() {
    for ranks in 1 2 3 4; do
        TEST='' launch 0 -n $ranks "$built/$mpi/ranks" "$part"
        equal "$(grep -c '^[1-9][0-9]* passed, 0 failed, 0 skipped$' out)" $ranks
    done
}

results_match_the_serial_ones() { part=results && under_each_mpi run_part; }
messages_are_as_few_as_promised() { part=messages && under_each_mpi run_part; }
failures_end_all_ranks() { part=failures && under_each_mpi run_part; }

# By its own build line, without the optimiser, beside nothing else of the project than the headers.
run_example() {
    mkdir examples
    cp "$project/nntrain.h" "$project/nntrain_mpi.h" .
    cp "$project/examples/mpi/shards.c" examples
    arguments=$(sed -n 's|^ \* Build: mpicc -O2 \([^*]*\).*|\1|p' examples/shards.c | sed 's|mpi/||')
    check "the example does not build" sh -c "mpicc.$mpi $arguments"
    launch 0 -n 3 ./shards
    has out "6000 rows on 3 ranks"
    between "$(sed -n 's/.*validation RMSE \([0-9.]*\).*/\1/p' out)" 0.02 0.05
    check "no model was saved" test -s shards.nnt

    sed 's/^#define NNT_VERSION_NUMBER [0-9]*/#define NNT_VERSION_NUMBER 1/' "$project/nntrain.h" >nntrain.h
    check "headers of two versions build" not sh -c "mpicc.$mpi -E $arguments 2>err"
    has err "different versions"
}

the_example_learns_from_shards() { under_each_mpi run_example; }

run_tests results_match_the_serial_ones messages_are_as_few_as_promised failures_end_all_ranks \
    the_example_learns_from_shards
