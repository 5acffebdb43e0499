#!/bin/sh
# Checkpoints from the command line, with runs that are really killed.
. tests/harness.sh

run="a.csv --algorithm adam --hidden 12 --epochs 150 --patience 0 --members 2 --quiet"
kept="--checkpoint c.nnc --resume c.nnc"

# interrupt SIGNAL ARGUMENTS...: signals a run once it has logged a few more epochs.
interrupt() {
    signal=$1 before=$(lines log.csv)
    shift
    # shellcheck disable=SC2086 # several words
    ${RUNNER:-} "$program" train $run $kept --log log.csv "$@" >out 2>err &
    while [ "$(lines log.csv)" -lt $((before + 5)) ] && kill -0 $! 2>/dev/null; do :; done
    kill -s "$signal" $! 2>/dev/null
    wait $! 2>/dev/null
}

# A checkpoint after every epoch takes most of the time, so most kills come while one is being written.
# shellcheck disable=SC2086
a_killed_run_ends_in_the_same_bits() {
    volumes 300 1 >a.csv
    nntrain train $run --log whole.csv -o whole.nnt
    : >log.csv
    for turn in 1 2 3 4; do
        interrupt KILL --checkpoint-every 0 --threads $turn
        empty err
    done
    check "there is no checkpoint" test -s c.nnc
    nntrain train $run $kept --log log.csv -o resumed.nnt
    same whole.nnt resumed.nnt
    equal "$(cut -d, -f1-5 log.csv | cksum)" "$(cut -d, -f1-5 whole.csv | cksum)"
    nntrain train $run $kept --log log.csv -o again.nnt
    same whole.nnt again.nnt
    equal "$(lines log.csv)" 151
}

# shellcheck disable=SC2086
sigterm_writes_a_checkpoint() {
    volumes 300 1 >a.csv
    run="a.csv --algorithm sgd --hidden 12 --patience 0 --json"
    : >log.csv
    interrupt TERM --epochs 2000000000
    equal $? 1
    has err "there is no checkpoint c.nnc, so training starts afresh"
    parse_json
    equal "$(value stop)" interrupted
    epochs=$(($(value epochs) + 3))
    nntrain train $run --resume c.nnc --epochs $epochs --log later.csv -o resumed.nnt
    has err "goes on from the checkpoint c.nnc"
    equal "$(lines later.csv)" 4
    nntrain train $run --epochs $epochs -o whole.nnt
    same whole.nnt resumed.nnt
}

wrong_checkpoints_and_paths_are_refused() {
    volumes 50 1 >a.csv
    volumes 50 2 >b.csv
    train_briefly a.csv --checkpoint c.nnc -o a.nnt
    cp c.nnc before.nnc
    set -- --algorithm adam --checkpoint c.nnc --resume c.nnc
    refused 1 "its rows have other values" train b.csv --hidden 4 "$@"
    refused 1 "it has hidden=4, where this one has hidden=5" train a.csv --hidden 5 "$@"
    refused 1 "is a model, not a checkpoint" train a.csv --resume a.nnt
    refused 1 "is a checkpoint, not a model" predict c.nnc a.csv
    refused 1 "is a checkpoint, not a model" info c.nnc
    refused 2 "cannot both go to" train a.csv --resume c.nnc -o ./c.nnc
    refused 2 "cannot both go to" train a.csv --checkpoint new --report ./new
    refused 2 "would overwrite a file that is read" train a.csv --checkpoint a.csv
    refused 2 "needs --checkpoint FILE" train a.csv --checkpoint-every 5
    refused 1 "cannot write absent/c.nnc" train a.csv --checkpoint absent/c.nnc
    refused 2 "would replace the checkpoint c.nnc" train a.csv --checkpoint c.nnc --resume c.ncc
    refused 2 "a.nnt, which is not a checkpoint" train a.csv --checkpoint a.nnt
    refused 2 "--resume needs a file" train a.csv --resume -
    fruit 30 1 >fruit.csv
    train_briefly fruit.csv --checkpoint fruit.nnc
    sed 's/plum/pear/' fruit.csv >pears.csv
    refused 1 "the category 'plum', where these data have 'pear'" train pears.csv --algorithm adam --hidden 4 --resume fruit.nnc
    same c.nnc before.nnc
    train_briefly a.csv --checkpoint c.nnc
    has err "--resume would go on from it"
}

a_checkpoint_that_fails_loses_no_model() {
    [ -c /dev/full ] || skip "there is no /dev/full" || return
    volumes 50 1 >a.csv
    exits 1 train a.csv --algorithm lm --epochs 5 --checkpoint /dev/full --checkpoint-every 0 -o a.nnt
    equal "$(grep -c 'was not saved' err)" 2
    nntrain info a.nnt --json
    parse_json
    equal "$(value epochs)" 5
}

run_tests a_killed_run_ends_in_the_same_bits sigterm_writes_a_checkpoint wrong_checkpoints_and_paths_are_refused \
    a_checkpoint_that_fails_loses_no_model
