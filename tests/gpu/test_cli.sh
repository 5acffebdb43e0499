#!/bin/sh
# The command line and the examples on an OpenCL device, alone and under MPI.
. tests/mpi/launch.sh

program=$(dirname "$program")/nntrain-gpu

need_device() {
    "$program" devices 2>/dev/null | grep -q '^opencl:0' || skip_for_tool "there is no OpenCL device"
}

devices_are_listed() {
    need_device || return
    nntrain devices --json
    parse_json
    has flat " opencl:0"
    between "$(value devices.0.units)" 1 10000
    refused 2 "too many files" devices a.csv
    refused 2 "does not apply" devices --target x
}

a_device_trains_predicts_and_scores_as_the_cpu_does() {
    need_device || return
    volumes 300 1 >a.csv
    nntrain train a.csv --algorithm lm --hidden 4 --epochs 4 --json
    parse_json
    rmse=$(value train.rmse)
    nntrain train a.csv --algorithm lm --hidden 4 --epochs 4 --json --device opencl -o a.nnt
    parse_json
    near "$(value train.rmse)" "$rmse"
    equal "$(value device)" opencl:0
    between "$(value device_seconds.backward)" 1e-7 "$(value seconds)"
    for device in cpu opencl:0; do
        nntrain eval a.nnt a.csv --json --device $device
        parse_json
        near "$(value rmse)" "${scored:=$(value rmse)}"
        nntrain predict a.nnt a.csv --device $device
        near "$(line out 7)" "${predicted:=$(line out 7)}"
    done
    train_briefly a.csv --device opencl --tune
    has out "the tuner chose"
    train_briefly a.csv --device auto
    has out "auto chose the CPU"
}

a_named_device_never_falls_back() {
    need_device || return
    volumes 100 1 >a.csv
    train_briefly a.csv -o a.nnt
    cp a.nnt kept
    refused 2 "such as cuda:1" train a.csv --device gpu
    refused 2 "the last is opencl:" train a.csv --device opencl:77
    refused 1 "--device-memory" train a.csv --algorithm lm --device opencl --device-memory 0.01 -o a.nnt
    refused 2 "need a --device" train a.csv --tune
    mkdir nowhere
    export OCL_ICD_VENDORS="$PWD/nowhere"
    refused 1 "no OpenCL platform" train a.csv --device opencl -o a.nnt
    train_briefly a.csv --device auto
    nntrain devices
    has err "no OpenCL platform"
    unset OCL_ICD_VENDORS
    same a.nnt kept
}

# ranks_as_serial ARGUMENTS...: three ranks, each with a device, give what one process does on the CPU.
ranks_as_serial() {
    nntrain train --json "$@"
    parse_json
    rmse=$(value train.rmse)
    launch 0 -n 3 "$built/gpu/nntrain-mpi" train --json --device opencl "$@"
    parse_json
    equal "$(value ranks) $(value device) $(value restores)" "3 opencl:0 0"
    between "$(value train.rmse)" "$(awk "BEGIN { print 0.998 * $rmse }")" "$(awk "BEGIN { print 1.002 * $rmse }")"
}

every_algorithm_runs_on_a_device_under_mpi() {
    need_ranks || return
    volumes 120 1 >a.csv
    volumes 47 2 >b.csv
    for algorithm in batch adam lm ekf; do ranks_as_serial a.csv b.csv --algorithm $algorithm --hidden 4 --epochs 3; done
    ranks_as_serial a.csv --algorithm lm --hidden 40,30 --epochs 1 --damping 10
    ranks_as_serial a.csv --algorithm lm --hidden 3 --epochs 3 --members 3
    for algorithm in "adam --streams 3" "ekf --streams 3" "lm --noise-decay 0 --decay 0.01"; do
        # shellcheck disable=SC2086 # the words of options
        ranks_as_serial a.csv b.csv --net narx --hidden 3 --members 1 --epochs 3 --algorithm $algorithm
    done
    ranks_as_serial a.csv --net narx --hidden 3 --algorithm adam --streams 4 --window 3 --epochs 4 --members 2 --spread rows \
        --threads 1 --validation 0
    launch 1 -n 1 "$built/gpu/nntrain-mpi" train a.csv --algorithm lm --device opencl : \
        -n 1 "$built/gpu/nntrain-mpi" train a.csv --algorithm lm --device opencl --device-memory 0.01
    has err "rank 1"
}

need_ranks() {
    need_device || return
    mpi=openmpi
    [ -x "$built/gpu/nntrain-mpi" ] || skip_for_tool "Open MPI is not installed"
}

every_combination_runs_on_ranks() {
    need_ranks || return
    TEST='' launch 0 -n 2 -x POCL_MAX_PTHREAD_COUNT=1 --wdir "$project" "$built/gpu/combinations"
    equal "$(grep -c '^3 passed, 0 failed, 0 skipped$' out)" 2
}

programs_written_for_each_release_run_on_ranks_and_devices() {
    need_ranks || return
    for release in "$built"/gpu/compat-*; do
        launch 0 -n 2 "$release"
        equal "$(grep -c '^[1-9][0-9]* passed, 0 failed, 0 skipped$' out)" 2
    done
    for script in "$project"/tests/compat/*/cli.sh; do
        grep -q ON_RANKS "$script" || continue
        (cd "$project" && ON_RANKS=1 timeout -k 5 150 sh "$script" mpirun.openmpi --quiet --oversubscribe \
            --mca mpi_yield_when_idle 1 -n 2 "$built/gpu/nntrain-mpi") >out 2>&1
        check "$(cat out)" grep -q '^[1-9][0-9]* passed, 0 failed' out
    done
}

# example NAME FIGURE HIGHEST ARGUMENTS...: built by its own line, beside nothing else of the project than the headers.
example() {
    name=$1 figure=$2 highest=$3
    shift 3
    mkdir -p examples
    cp "$project/nntrain.h" "$project/nntrain_gpu.h" .
    cp "$project/examples/$name.c" examples
    check "$name.c does not build" sh -c "${CC:-cc} $(sed -n 's|^ \* Build: cc ||p' "examples/$name.c")"
    "./$name" "$@" >out
    between "$(sed -n "s/.*$figure: //p" out)" 0 "$highest"
}

the_examples_learn() {
    need_device || return
    example gpu_lm RMSE 0.05 opencl 2000
    example gpu_ekf RMSE 0.01 opencl 12
}

run_tests devices_are_listed a_device_trains_predicts_and_scores_as_the_cpu_does a_named_device_never_falls_back \
    every_algorithm_runs_on_a_device_under_mpi every_combination_runs_on_ranks \
    programs_written_for_each_release_run_on_ranks_and_devices the_examples_learn
