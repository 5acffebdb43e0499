#!/bin/sh
# The command line among signals, terminals, pipes and links.
. tests/harness.sh

# Training that only a signal ends, or else the time limit, so that a failing test ends too.
endless="--algorithm adam --hidden 8 --epochs 2000000000 --patience 0 --time-limit 60"

signal_saves_the_best_model_so_far() {
    volumes 200 1 >a.csv
    for signal in INT TERM; do
        : >log.csv
        # shellcheck disable=SC2086 # several words
        ${RUNNER:-} "$program" train a.csv $endless -o $signal.nnt --log log.csv --json >out 2>err &
        while [ "$(lines log.csv)" -lt 50 ] && kill -0 $! 2>/dev/null; do sleep 0.1 2>/dev/null || sleep 1; done
        kill -s $signal $!
        wait $!
        equal $? "$([ $signal = INT ] && echo 0 || echo 1)"
        parse_json
        equal "$(value stop)" interrupted
        best=$(awk -F, 'NR == 2 || (NR > 2 && $4 < least) { least = $4 } END { print sqrt(least) }' log.csv)
        nntrain info $signal.nnt --json
        parse_json
        near "$(value validation.rmse)" "$best"
    done
}

# Runs the words as a command of nntrain's on a terminal, and leaves what that showed in `out`.
on_terminal() { script -qec "${RUNNER:-} '$program' $*" /dev/null >out </dev/null; }

progress_line_shows_on_a_terminal_alone() {
    script -qec true /dev/null >out 2>&1 </dev/null || skip_for_tool "util-linux's script is absent" || return
    volumes 200 1 >a.csv
    on_terminal train a.csv "$endless" --time-limit 0.5
    has out "$(printf '\r')epoch "
    on_terminal train a.csv "$endless" --time-limit 0.5 --quiet
    has out "RMSE"
    lacks out "$(printf '\r')epoch "
    # shellcheck disable=SC2086 # several words
    nntrain train a.csv $endless --time-limit 0.5
    lacks err epoch
}

links_do_not_hide_an_input() {
    volumes 50 1 >a.csv
    ln -s a.csv soft
    ln a.csv hard
    refused 2 "would overwrite" train a.csv -o soft
    refused 2 "would overwrite" train a.csv -o hard
    refused 2 "would overwrite" train - -o hard <a.csv
}

outputs_go_through_links() {
    volumes 50 1 >a.csv
    echo old >real.csv
    : >real.nnt
    ln -s real.nnt model
    ln -s real.csv result
    train_briefly a.csv -o model
    nntrain predict real.nnt a.csv -o result
    equal "$(lines real.csv)" 51
    check "a link was replaced" test -h model -a -h result
}

named_pipes_are_opened_once() {
    volumes 50 1 >a.csv
    mkfifo pipe
    for command in info train; do
        cat a.csv >pipe &
        nntrain $command pipe
        has out "50 rows"
        kill $! 2>/dev/null
        wait
    done
}

# Makes the files that the calls below read.
prepare_calls() {
    mkdir rescued
    volumes 50 1 >a.csv
    train_briefly a.csv -o a.nnt
    train_briefly a.csv --net narx --inputs none -o series.nnt
}

brief="--algorithm adam --hidden 4 --epochs 100 --patience 0"

# Gives a function each call that prints a result.
for_each_printer() {
    for words in "train a.csv $brief" "predict a.nnt a.csv" "eval a.nnt a.csv" "forecast series.nnt a.csv --steps 3" \
        "info a.nnt" "info a.csv"; do
        "$1" "$words"
        "$1" "$words --json"
    done
    for words in "export a.nnt --to c" "export a.nnt --to json" "devices --json" --help --version "train --help"; do
        "$1" "$words"
    done
}

# Gives a function each call that ends in an option for a file of more than 512 bytes.
for_each_writer() {
    for option in -o --log --checkpoint --report; do "$1" "train a.csv $brief $option"; done
    for format in c onnx json bytes nnt; do "$1" "export a.nnt --to $format -o"; done
    for words in "predict a.nnt a.csv --interval 0.5 -o" "predict a.nnt a.csv --json -o" "eval a.nnt a.csv --report" \
        "forecast series.nnt a.csv --steps 200 -o"; do
        "$1" "$words"
    done
}

# shellcheck disable=SC2086 # several words
call_words() { call="nntrain $*" && TMPDIR=$PWD/rescued ${RUNNER:-} "$program" $1; }

print_to_a_full_disk() {
    call_words "$1" >/dev/full 2>err
    equal $? 1
    has err "cannot write standard output"
}

write_to_a_full_disk() {
    call_words "$1 /dev/full" >out 2>err
    equal $? 1
    has err "cannot write /dev/full"
}

full_disk_is_a_failure() {
    [ -w /dev/full ] || skip "there is no /dev/full" || return
    prepare_calls
    refused 1 "cannot write /dev/full" predict a.nnt a.csv -o /dev/full
    refused 1 "cannot write /dev/full" train a.csv --log /dev/full
    for_each_printer print_to_a_full_disk
    for_each_writer write_to_a_full_disk
}

# The messages go through a pipe, which has no limit. A log is written in place, for others to follow. The limit would
# also cut the counts of `make coverage`, so those go elsewhere.
write_past_the_limit() {
    rm -f kept
    case $1 in
    *--checkpoint) train_briefly a.csv --checkpoint kept ;;
    train*-o | *'--to nnt -o') cp series.nnt kept ;;
    *) echo old >kept ;;
    esac
    cp kept before
    (export GCOV_PREFIX=counts && ulimit -f 1 && call_words "$1 kept" 2>&1 >/dev/null; echo "status $?") | cat >err
    call="nntrain $1 kept"
    has err "status 1"
    has err "kept: File too large"
    case $1 in *--log) ;; *) same kept before ;; esac
    equal "$(find . -name '*.tmp' -o -name 'kept?*')" ""
}

limit_on_file_size_leaves_the_old_file_whole() {
    prepare_calls
    for_each_writer write_past_the_limit
}

print_to_a_closed_pipe() {
    call_words "$1" >&4 2>err
    equal $? 1
    lacks err "cannot write"
}

closed_pipe_is_a_quiet_failure() {
    prepare_calls
    mkfifo pipe
    true <pipe &
    exec 4>pipe
    wait $!
    for_each_printer print_to_a_closed_pipe
    exec 4>&-
}

model_that_cannot_be_saved_is_rescued() {
    [ -w /dev/full ] || skip "there is no /dev/full" || return
    volumes 50 1 >a.csv
    TMPDIR=$PWD ${RUNNER:-} "$program" train a.csv --epochs 5 -o /dev/full >out 2>err
    equal $? 1
    has err "the model is in $PWD/"
    nntrain eval nntrain-* a.csv
}

reader_that_leaves_early_draws_no_message() {
    volumes 50 1 >a.csv
    volumes 50000 1 >many.csv
    train_briefly a.csv -o a.nnt
    ${RUNNER:-} "$program" predict a.nnt many.csv 2>err | sed 1q >out
    equal "$(cat out)" volume
    empty err
}

run_tests signal_saves_the_best_model_so_far progress_line_shows_on_a_terminal_alone links_do_not_hide_an_input \
    outputs_go_through_links named_pipes_are_opened_once full_disk_is_a_failure model_that_cannot_be_saved_is_rescued \
    limit_on_file_size_leaves_the_old_file_whole closed_pipe_is_a_quiet_failure reader_that_leaves_early_draws_no_message
