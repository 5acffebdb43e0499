# shellcheck shell=sh
# Starting programs under Open MPI and MPICH. `mpi` names the one in use.
. tests/harness.sh

built=$(dirname "$program")/mpi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# under_each_mpi FUNCTION
under_each_mpi() {
    for mpi in ${MPIS:-openmpi mpich}; do
        if ! command -v "mpirun.$mpi" >/dev/null || ! command -v "mpicc.$mpi" >/dev/null; then
            skip_for_tool "$mpi is not installed"
            continue
        fi
        mkdir "$mpi" && cd "$mpi" || exit 1
        "$1"
        cd ..
    done
}

# launch STATUS ARGUMENTS...: mpirun's. A run that hangs ends with the status 124.
launch() {
    wanted=$1
    shift
    call="mpirun.$mpi $*"
    case $mpi in
    openmpi) set -- mpirun.openmpi --quiet --oversubscribe --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0 "$@" ;;
    mpich) set -- mpirun.mpich -genv LD_PRELOAD "$built/patience.so" "$@" ;;
    esac
    # shellcheck disable=SC2086 # the words of a command
    ${enter:-} timeout -k 5 150 "$@" >out 2>err
    status=$?
    check "the status is $status, not $wanted: $(head -n 30 out err)" test "$status" -eq "$wanted"
}

# on RANKS STATUS ARGUMENTS...: the command line's.
on() {
    ranks=$1 wanted=$2
    shift 2
    launch "$wanted" -n "$ranks" "$built/$mpi/nntrain-mpi" "$@"
}

# as_serial RANKS ARGUMENTS...: training gives what the serial program gives, and leaves its JSON for `value`.
as_serial() {
    ranks=$1
    shift
    nntrain train --json "$@"
    parse_json
    rows=$(value rows) epochs=$(value epochs) records=$(value records) rmse=$(value train.rmse)
    on "$ranks" 0 train --json "$@"
    parse_json
    equal "$(value ranks) $(value rows) $(value epochs) $(value records)" "$ranks $rows $epochs $records"
    near "$(value train.rmse)" "$rmse"
}
