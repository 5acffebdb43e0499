#!/bin/sh
# A Slurm job: one rank on each of four hosts, each with 16 threads and its share of the files.
#
# Submit it after `make mpi`: sbatch examples/mpi/train.slurm data/part-*.csv
#SBATCH --job-name=nntrain
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00

# The program's own limit comes first, so that it saves the best model before Slurm ends the job.
# `srun --mpi=list` shows the choices: pmix suits Open MPI, and pmi2 suits MPICH.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" build/nntrain-mpi train "$@" \
    --algorithm lm --hidden 40 --threads "$SLURM_CPUS_PER_TASK" --time-limit 3300 \
    -o "model-$SLURM_JOB_ID.nnt" --log "log-$SLURM_JOB_ID.csv"
