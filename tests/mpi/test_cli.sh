#!/bin/sh
# The command line under mpirun.
. tests/mpi/launch.sh

one_file() {
    volumes 300 1 >a.csv
    volumes 50 2 >b.csv
    for ranks in 1 2 3 4; do as_serial $ranks a.csv --algorithm batch --epochs 50; done
    equal "$(value spread) $(value restores)" "rows 0"
    between "$(value seconds_communicating)" 1e-7 "$(value seconds)"
    between "$(value seconds_computing)" 1e-7 "$(value seconds)"
    as_serial 2 a.csv --algorithm adam --hidden 8 --activation tanh --epochs 5 --validation b.csv --test b.csv
    between "$(value test.rmse)" 0 100
    as_serial 3 a.csv b.csv --algorithm ekf --hidden 4 --epochs 2 --rows 21:340 --test-rows 291:310

    nntrain train a.csv --epochs 10 -o serial.nnt
    on 3 0 train - --epochs 10 -o ranks.nnt --log log.csv <a.csv
    same serial.nnt ranks.nnt
    has out "3, dividing the nets; "
    equal "$(grep -c '^Saved' out) $(grep -c '^round' log.csv)" "1 1"
    as_serial 2 b.csv --from serial.nnt --algorithm rprop --epochs 3

    on 2 0 predict ranks.nnt b.csv
    equal "$(lines out)" 51
    on 2 0 --version
    equal "$(lines out)" 1
}

# graded ROWS SEED GRADES
graded() { generate "$1" "$2" x,grade,y "split($3, grades, \" \"); x = uniform(); print x, grades[i % 3 + 1], x + i % 3"; }

several_files() {
    volumes 200 1 >a.csv
    volumes 20 2 | awk -F, -v OFS=, '{ print $2, $1, $3 }' >b.csv
    { volumes 90 3 && echo 2,NA,; } | tr ,. ';,' >c.csv
    for ranks in 2 4; do as_serial $ranks a.csv b.csv c.csv --target volume --algorithm lm --hidden 4 --epochs 4; done
    head -n 1 a.csv >header.csv
    : >nothing.csv
    as_serial 3 header.csv a.csv nothing.csv --algorithm rprop --epochs 5
    has err "nothing.csv holds no rows of data, and is left out"
    on 2 0 train header.csv a.csv --algorithm rprop --epochs 2
    has out "200 rows used"
    on 2 1 train header.csv nothing.csv
    has err "nntrain: none of the files holds a row of data"
    as_serial 2 a.csv b.csv c.csv --target volume --net narx --hidden 3 --algorithm rprop --epochs 5

    fruit 60 1 | grep -v plum >d.csv
    fruit 60 2 | grep -v apple >e.csv
    on 2 0 train d.csv e.csv --epochs 10 --json -o fruit.nnt
    parse_json
    equal "$(value classes.0) $(value classes.2)" "apple plum"
    between "$(value validation.accuracy)" 0.95 1

    # A rank's own files need not show what a column holds.
    graded 60 1 '"1 2 3+"' >grades.csv
    graded 30 2 '"1 2 2"' >codes.csv
    graded 30 3 '""' >blank.csv
    for first in blank codes; do
        as_serial 2 grades.csv codes.csv codes.csv $first.csv codes.csv grades.csv --algorithm lm --hidden 3 --epochs 3
    done

    # Nor need they show that the dates ascend.
    generate 28 1 day,x,y 'x = uniform(); printf "2020-01-%02d,%g,%g\n", i, x, x + i / 28' >month.csv
    printf 'day,x,y\n2020-02-01,0.5,1.5\n' >last.csv
    as_serial 2 month.csv last.csv --algorithm lm --hidden 2 --epochs 2 --validation 0.2
    has flat split=last

    for seed in 1 2; do generate 40 $seed day,x,y 'print "2020-01-01", uniform(), uniform()' >day$seed.csv; done
    on 2 0 train day1.csv day2.csv --algorithm lm --epochs 1
    equal "$(grep -c "^note: day2.csv: column 1 ('day')" err)" 1
}

faults() {
    volumes 100 1 >a.csv
    fruit 30 1 >other.csv
    printf '\000\001\002\003' >damaged.csv
    cli=$built/$mpi/nntrain-mpi
    on 2 1 train a.csv absent.csv
    has err "nntrain: rank 1: cannot open absent.csv"
    on 3 1 train a.csv a.csv damaged.csv -o model.nnt
    has err "nntrain: rank 2: damaged.csv"
    absent model.nnt
    on 2 1 train a.csv other.csv
    has err "nntrain: rank 1: the data cannot follow those of rank 0"
    on 3 1 train a.csv a.csv other.csv --spread nets
    has err "the data of rank 2 cannot follow those of rank 0"
    on 2 1 train a.csv --log absent/log.csv
    has err "nntrain: rank 0: cannot write absent/log.csv"
    on 4 2 train a.csv --hiden 3
    equal "$(grep -c nntrain: err) $(grep -c rank err)" "1 0"
    launch 2 -n 2 "$cli" train a.csv --seed 1 : -n 1 "$cli" train a.csv --seed 2
    has err "nntrain: rank 2: it has seed=2, unlike rank 0"
    launch 2 -n 1 "$cli" train a.csv : -n 1 "$cli" info a.csv
    has err "nntrain: rank 1: other ranks are to train"
    empty out
    set -- train a.csv --algorithm batch --epochs 2000000000 --validation 0
    launch 0 -n 1 "$cli" "$@" : -n 1 "$cli" "$@" --time-limit 0.1
    has out "the time limit of 0.1 s was reached, on rank 1"
}

# The ranks are killed while they write a checkpoint after every epoch.
killed() {
    volumes 150 1 >a.csv
    volumes 150 2 >b.csv
    set -- train a.csv b.csv --algorithm adam --hidden 6 --epochs 200 --patience 0
    on 2 0 "$@" -o whole.nnt
    set -- "$@" --checkpoint c.nnc --resume c.nnc
    # shellcheck disable=SC2016 # for the shell that mpirun starts
    (launch 0 -n 2 sh -c 'echo $$ >>ranks && exec "$@"' sh "$built/$mpi/nntrain-mpi" "$@" --checkpoint-every 0) >/dev/null &
    while [ ! -s c.nnc ] && kill -0 $! 2>/dev/null; do :; done
    xargs kill -s KILL <ranks 2>/dev/null
    wait $!
    on 2 0 "$@" --folds 2 --report a.html -o resumed.nnt
    has err "goes on from the checkpoint"
    has a.html "2 folds"
    same whole.nnt resumed.nnt
    on 3 0 "$@" -o later.nnt
    has out "all 200 epochs"
}

# An epoch outlasts the second that a launcher leaves its ranks.
interrupted() {
    volumes 20000 1 >a.csv
    train_briefly a.csv -o good.nnt
    cp good.nnt before
    "mpirun.$mpi" -n 2 "$built/$mpi/nntrain-mpi" train a.csv --algorithm lm --hidden 64,64 --time-limit 60 \
        --checkpoint c.nnc --checkpoint-every 0 -o good.nnt >out 2>err &
    while [ ! -s c.nnc ] && kill -0 $! 2>/dev/null; do sleep 1; done
    kill $!
    wait $!
    same good.nnt before
    nntrain info good.unfinished.nnt
}

a_signal_to_the_launcher_leaves_a_model() { under_each_mpi interrupted; }
a_killed_run_resumes_to_the_same_bits() { under_each_mpi killed; }
one_file_is_read_by_rank_0() { under_each_mpi one_file; }
several_files_are_dealt_across_the_ranks() { under_each_mpi several_files; }
a_fault_on_one_rank_is_told_once() { under_each_mpi faults; }

# The other MPI's variable is all that its launcher would leave for this one to see.
other_launcher() {
    volumes 50 1 >a.csv
    variable=OMPI_COMM_WORLD_SIZE
    if [ "$mpi" = openmpi ]; then variable=PMI_SIZE; fi
    env $variable=2 "$built/$mpi/nntrain-mpi" train a.csv -o a.nnt >out 2>err
    equal $? 1
    has err "2 processes were started, but they cannot see one another"
    absent a.nnt
}

another_mpis_launcher_is_refused() { under_each_mpi other_launcher; }

# Slurm's src/common/env.c gives SLURM_STEP_NUM_TASKS to the tasks of a step, in env_array_for_step, and neither to a batch
# script nor to salloc's command. With --pty, says srun's manual, task zero alone gets a terminal.
slurm() {
    volumes 50 1 >a.csv
    set -- "$built/$mpi/nntrain-mpi" train a.csv --algorithm lm --epochs 2 -o
    SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=1 "$@" step.nnt </dev/null >out 2>err
    equal $? 1
    has err "3 processes were started, but they cannot see one another; give srun --mpi="
    absent step.nnt

    SLURM_NTASKS=4 SLURM_PROCID=0 "$@" batch.nnt </dev/null >out 2>err
    SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 "$@" single.nnt </dev/null >out 2>err
    SLURM_STEP_NUM_TASKS=3 script -qec "$(printf "'%s' " "$@") shell.nnt" /dev/null </dev/null >out 2>err
    enter='env SLURM_STEP_NUM_TASKS=3'
    launch 0 -n 1 "$@" mpirun.nnt
    enter=
    for lone in batch single shell mpirun; do check "there is no $lone.nnt" test -s $lone.nnt; done
}

plain_srun_is_refused_and_a_lone_process_in_a_job_is_not() { under_each_mpi slurm; }

run_tests one_file_is_read_by_rank_0 several_files_are_dealt_across_the_ranks a_fault_on_one_rank_is_told_once \
    a_killed_run_resumes_to_the_same_bits a_signal_to_the_launcher_leaves_a_model another_mpis_launcher_is_refused \
    plain_srun_is_refused_and_a_lone_process_in_a_job_is_not
