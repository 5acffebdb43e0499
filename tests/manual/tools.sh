# shellcheck shell=sh
# What a shell block of the manual gets in place of some tools, so that it is quick and stays on this machine.
# The suite sets the variables MANUAL_*.
# shellcheck disable=SC2154,SC2317

# Only two targets do their work here. Any other must exist: its programs are already in build/, or it has its own suite.
make() {
    case " $* " in
    *' samples '* | *' install '* | *' uninstall '*)
        command make -s -o build/nntrain -o nntrain.h -o nntrain_mpi.h -o nntrain_gpu.h BUILD=build "$@"
        ;;
    *)
        for word; do
            case $word in -* | .. | *=*) continue ;; esac
            grep -qxF -e "$word" "$MANUAL_TARGETS" || { echo "there is no target $word" && return 2; }
        done
        ;;
    esac
}

# A program links to the command line's copy of the implementation. Others compile it, without the optimiser.
cc() {
    case " $* " in
    *' -shared '* | *' -DNNTRAIN_'*) set -- "$@" -O0 ;;
    *) set -- -DNNTI_IMPLEMENTED "$MANUAL_LIBRARY" "$@" -pthread ;;
    esac
    # shellcheck disable=SC2086 # the words of a command
    command $MANUAL_CC -Wall -Wextra -Werror "$@"
}

mpicc() { "mpicc.$MANUAL_MPI" -Wall -Wextra -Werror "$@" -O0; }

mpirun() {
    case $MANUAL_MPI in
    openmpi) timeout -k 5 150 mpirun.openmpi --oversubscribe --mca mpi_yield_when_idle 1 "$@" ;;
    mpich) timeout -k 5 150 mpirun.mpich -genv LD_PRELOAD "$MANUAL_PATIENCE" "$@" ;;
    esac
}

# No job is ever submitted: the script runs here, on two ranks.
sbatch() (
    export SLURM_JOB_ID=1 SLURM_CPUS_PER_TASK=1
    script=$1
    shift
    # shellcheck disable=SC1090 # the block names it
    . "./$script"
)

srun() {
    while [ "${1#--}" != "$1" ]; do shift; done
    mpirun -n 2 "$@"
}
