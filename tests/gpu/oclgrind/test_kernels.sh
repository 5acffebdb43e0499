#!/bin/sh
# The kernels under Oclgrind, which exits with 0 whatever it finds. The whole operations suite takes it many minutes,
# so that runs only where NNTRAIN_THOROUGH is set.
. tests/harness.sh

programs=$(dirname "$program")/oclgrind

# simulate SUITE TEST CAPS [BUILD OPTION]: leaves the output in `out`, and the findings in `log`.
#
# Oclgrind 21.10 stops at LLVM's `freeze`. The late passes that make it are left to the linker under -flto=thin.
simulate() {
    TEST=$2 NNTRAIN_CAPS=$3 NNTRAIN_DEVICES=opencl:0 NNTRAIN_TINY=1 oclgrind --data-races --uninitialized --check-api \
        --num-threads 1 --local-mem-size 262144 --max-errors 100000 --log log --build-options "-flto=thin ${4:-}" \
        "$programs/$1" >out 2>&1
}

# Some errors go to the output and not to the log.
is_clean() {
    simulate "$@"
    check "the suite fails: $(grep -v '^launched' out | head -n 20)" test $? -eq 0
    has out ' 0 failed, 0 skipped'
    check "Oclgrind wrote no log" test -e log
    check "Oclgrind found: $(head -n 40 log)" test ! -s log
    check "Oclgrind failed: $(grep -i -A 3 oclgrind out | head -n 20)" not grep -qi oclgrind out
}

# Neither cap is a power of two, and the second lets the widest teams form.
every_kernel_runs_without_a_finding() {
    is_clean test_briefly '' '13 160'
    sed -n '/define NNTI_KERNEL_LIST/,/[^\\]$/p' "$project/src/gpu/programs.h" | grep -o ' X([a-z_0-9]*' | cut -c 4- >kernels
    between "$(lines kernels)" 30 1000
    while read -r kernel; do
        check "$kernel was never launched" grep -qx "launched $kernel" out
    done <kernels
}

the_operations_suite_runs_without_a_finding() { is_clean test_operations '' 64; }

a_missing_barrier_would_be_found() {
    simulate test_briefly gradients 13 '-Dbarrier(fences)='
    has log 'data race'
}

an_unset_buffer_would_be_found() {
    (export NNTRAIN_NO_FILLS=1 && simulate test_briefly gradients 13)
    has log 'ninitialized'
}

a_stray_access_would_be_found() {
    simulate test_briefly gradients 13 '-Dget_group_id(dimension)=(get_group_id(dimension)+4096)'
    has log 'Invalid read'
}

run_tests every_kernel_runs_without_a_finding ${NNTRAIN_THOROUGH:+the_operations_suite_runs_without_a_finding} \
    a_missing_barrier_would_be_found an_unset_buffer_would_be_found a_stray_access_would_be_found
