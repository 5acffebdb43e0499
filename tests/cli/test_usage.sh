#!/bin/sh
# The command line's help, its answers to wrong calls, and its care for the user's files.
. tests/harness.sh

version_is_the_headers() {
    nntrain --version
    equal "$(cat out)" "nntrain $(sed -n 's/^#define NNT_VERSION "\(.*\)"/\1/p' "$project/nntrain.h")"
}

help_shows_commands_and_examples() {
    nntrain --help
    mv out overview
    for command in train predict eval forecast info export; do
        has overview "nntrain $command"
        nntrain $command --help
        has out "Examples:"
        has out "  nntrain $command "
        equal "$(awk 'length > 100' out)" ""
    done
    refused 2 "Usage:"
}

help_lists_only_what_applies() {
    nntrain train --help
    has out "--algorithm auto|"
    has out "--test-rows A:B"
    nntrain predict --help
    has out "--separator"
    lacks out "--epochs"
}

manual_names_every_option() {
    for command in train export; do
        nntrain $command --help
        sed -n 's/^  \(-., \)\{0,1\}\(--[a-z0-9-]*\).*/\2/p' out >>options
    done
    between "$(lines options)" 40 200
    while read -r option; do
        check "the manual lacks $option" grep -qE -e "\`${option}[ \`]" "$project/docs/command-line.md"
    done <options
}

wrong_calls_exit_with_2() {
    volumes 50 1 >a.csv
    refused 2 "no command 'fit'" fit a.csv
    refused 2 "too few files" train
    for name in a.h a.C a.onnx a.json; do refused 2 "then run nntrain export" train a.csv -o $name; done
    refused 2 "too many files" info a.csv a.csv
    refused 2 "did you mean --epochs?" train a.csv --epoch 5
    refused 2 "--epochs needs a value" train a.csv --epochs --json
    refused 2 "not 'many'" train a.csv --epochs many
    refused 2 "--json takes no value" train a.csv --json=yes
    refused 2 "--epochs does not apply to info" info a.csv --epochs 5
    refused 2 "given twice" train a.csv --ignore width --ignore height
    refused 2 "cpu or auto" train a.csv --device cuda
    refused 2 "--test-labels needs --test" train a.csv --test-labels a.csv
    refused 2 "only one file" train - --test -
    refused 2 "depth" train a.csv --target depth
}

wrong_row_ranges_exit_with_2() {
    volumes 50 1 >a.csv
    for range in 0:5 5 9:3 a:b 1:2:3 1:99999999999999999999999; do
        refused 2 "such as 1:100" info a.csv --rows $range
    done
    refused 2 "the data end at row 50" info a.csv --rows 1:51
    refused 2 "no rows to train on" train a.csv --test-rows 1:
}

other_failures_exit_with_1() {
    volumes 50 1 >a.csv
    mkdir folder
    refused 1 "cannot open absent.csv" train absent.csv
    refused 1 "it is a folder" info folder
    refused 1 "a.csv" predict a.csv a.csv
    sed '20s/^[^,]*/oops/' a.csv >stray.csv
    refused 1 "line 20" train stray.csv
}

long_path_leaves_room_for_the_cause() {
    refused 1 "No such file" info "$(generate 60 1 '' 'printf "directory/"')x.csv"
}

options_take_equals_signs_and_end_at_two_dashes() {
    volumes 50 1 >./-a.csv
    nntrain info --rows=11:30 --target=width --json -- -a.csv
    parse_json
    equal "$(value rows) $(value columns.0.role)" "20 target"
}

outputs_are_tried_before_training() {
    volumes 50 1 >a.csv
    mkdir folder
    refused 1 "cannot write nowhere/a.nnt" train a.csv -o nowhere/a.nnt --log log.csv
    refused 1 "it is a folder" train a.csv -o folder --log log.csv
    absent log.csv
    refused 1 "cannot write nowhere/log.csv" train a.csv -o a.nnt --log nowhere/log.csv
    refused 1 "cannot open absent.csv" train a.csv -o a.nnt --test absent.csv
    refused 2 "standard output carries the summary" train a.csv -o -
    refused 2 "cannot both go to" train a.csv -o a.nnt --log ./a.nnt
    equal "$(echo *)" "a.csv err folder out"
}

outputs_never_overwrite_inputs() {
    volumes 50 1 >a.csv
    cp a.csv b.csv
    train_briefly a.csv -o a.nnt
    cat a.csv b.csv a.nnt >before
    refused 2 "would overwrite" train a.csv -o ./a.csv
    refused 2 "would overwrite" train a.csv --log a.csv
    refused 2 "would overwrite" train a.csv b.csv -o b.csv
    for flag in --test --validation --labels; do refused 2 "would overwrite" train a.csv $flag b.csv -o b.csv; done
    refused 2 "would overwrite" train a.csv --from a.nnt -o a.nnt
    refused 2 "would overwrite" predict a.nnt a.csv -o a.csv
    refused 2 "would overwrite" predict a.nnt a.csv -o a.nnt
    cat a.csv b.csv a.nnt >after
    same before after
}

failure_leaves_an_old_output_whole() {
    volumes 50 1 >a.csv
    fruit 30 1 >other.csv
    train_briefly a.csv -o a.nnt
    echo old >kept
    exits 1 predict a.nnt other.csv -o kept
    equal "$(cat kept)" old
    equal "$(echo *)" "a.csv a.nnt err kept other.csv out"
}

run_tests version_is_the_headers help_shows_commands_and_examples help_lists_only_what_applies \
    manual_names_every_option wrong_calls_exit_with_2 wrong_row_ranges_exit_with_2 other_failures_exit_with_1 \
    long_path_leaves_room_for_the_cause options_take_equals_signs_and_end_at_two_dashes \
    outputs_are_tried_before_training outputs_never_overwrite_inputs failure_leaves_an_old_output_whole
