#!/bin/sh
# The command line loses no file, row, option or finished work.
. tests/harness.sh

endless="--algorithm adam --hidden 8 --epochs 2000000000 --patience 0 --time-limit 60"

# Returns once the file has so many lines, or the last job has ended.
await_lines() { while [ "$(lines "$1")" -lt "$2" ] && kill -0 $! 2>/dev/null; do :; done; }

a_forgotten_name_replaces_no_data() {
    for part in 1 2; do volumes 40 $part >part-$part.csv; done
    cp part-1.csv before
    for flag in -o --checkpoint --log --report; do
        refused 2 "would replace part-1.csv" train $flag part-1.csv part-2.csv
    done
    : >a.nnt
    train_briefly part-2.csv -o a.nnt --checkpoint a.nnc
    train_briefly part-2.csv -o a.nnt --checkpoint a.nnc
    refused 2 "which is not a model" train part-2.csv -o a.nnc
    refused 2 "which is not a model" export a.nnt --to nnt -o part-1.csv
    refused 2 "the same header" predict a.nnt -o part-1.csv part-2.csv
    cp a.nnt b.nnt
    refused 2 "which is a model" predict a.nnt part-2.csv -o b.nnt
    same part-1.csv before
    sed 1d part-1.csv >bare.csv
    refused 2 "starts with a row of data" predict a.nnt -o bare.csv part-2.csv
    for part in 1 2; do generate 40 $part day,y 'print 1900 + i "-01-01", uniform()' >series-$part.csv; done
    train_briefly series-2.csv -o series.nnt
    refused 2 "the same header" forecast series.nnt --steps 3 -o series-1.csv series-2.csv
    cut -d , -f 2 series-2.csv >plain.csv
    for steps in 3 2; do nntrain forecast series.nnt plain.csv --steps $steps -o next.csv; done
}

every_row_gets_a_prediction() {
    generate 40 1 x,y 'x = uniform(); print x, 2 * x' >a.csv
    train_briefly a.csv -o a.nnt
    printf 'x\n.1\n.2\n.3\n.4\n1\n' >sum.csv
    printf 'x,y\n.1,1\n.2,2\n.3,3\n.4,4\n1,10\n' >sums.csv
    printf 'x,z\n,\n.1,1\n.2,2\n,\n,\n' >bare.csv
    printf 'z,x\na,.1\nb,.2\nc,.3\nd,.4\ne,.5\nTotal,1.5\n' >total.csv
    for file in sum sums bare total; do
        nntrain predict a.nnt $file.csv
        equal "$(lines out)" 6
    done
    generate 40 1 line,x,y 'print "\"# " i % 2 "\"", uniform(), i % 2' >lines.csv
    train_briefly lines.csv --task regress -o lines.nnt
    printf 'line,x\n# 1,0.5\n# a remark\n# 0,0.5\n' >new.csv
    nntrain predict lines.nnt new.csv
    equal "$(lines out)" 3
}

options_without_effect_are_errors() {
    volumes 40 1 >a.csv
    for words in '--keep best' '--patience 5' '--split last'; do
        # shellcheck disable=SC2086 # several words
        refused 2 "${words% *}" train a.csv --validation 0 $words
    done
    train_briefly a.csv --rows :20 --keep best --json -o a.nnt
    parse_json
    equal "$(value validation.rows)" 3
    for words in '--target 1' '--rows 1:2' '--missing 0' '--group 1'; do
        # shellcheck disable=SC2086
        refused 2 "${words% *}" info a.nnt $words
    done
}

termination_spares_the_old_model() {
    volumes 200 1 >a.csv
    train_briefly a.csv -o good.nnt
    cp good.nnt before
    for name in good.unfinished.nnt good.unfinished-2.nnt; do
        : >log.csv
        # shellcheck disable=SC2086
        ${RUNNER:-} "$program" train a.csv $endless -o good.nnt --log log.csv -q >out 2>err &
        await_lines log.csv 3
        kill $!
        wait $!
        equal $? 1
        has err "is in $name"
        nntrain info $name
    done
    same good.nnt before
}

# Returns once a.nnc has been written anew, or the last job has ended.
await_checkpoint() {
    [ ! -e a.nnc ] || cp a.nnc before
    while { [ ! -e a.nnc ] || cmp -s a.nnc before; } && kill -0 $! 2>/dev/null; do :; done
}

# A slice's first checkpoint comes before any fold, so only its second shows that it has got further.
# shellcheck disable=SC2086
folds_go_on_in_slices() {
    volumes 200 1 >a.csv
    run="a.csv --algorithm adam --hidden 8 --epochs 3000 --patience 0 --folds 60 --json"
    nntrain train $run
    parse_json
    whole=$(value folds.mean.rmse) slices=0 status=1
    while [ $status -ne 0 ] && [ $((slices += 1)) -le 500 ]; do
        ${RUNNER:-} "$program" train $run --checkpoint a.nnc --resume a.nnc --checkpoint-every 0.1 >out 2>err &
        await_checkpoint
        await_checkpoint
        kill $! 2>/dev/null
        wait $!
        status=$?
    done
    between $slices 2 500
    parse_json
    equal "$(value folds.count) $(value folds.mean.rmse)" "60 $whole"
}

a_signal_leaves_no_draft() {
    volumes 40 1 >a.csv
    nntrain train a.csv --algorithm adam --hidden 4 --epochs 1 -o a.nnt
    volumes 200000 2 >many.csv
    for signal in TERM KILL; do
        ${RUNNER:-} "$program" predict a.nnt many.csv --derivatives -o result 2>err &
        while [ -z "$(find . -name '*.tmp' -size +0)" ] && kill -0 $! 2>/dev/null; do :; done
        kill -s $signal $! 2>/dev/null
        wait $! 2>/dev/null
        [ $signal = TERM ] || nntrain predict a.nnt a.csv -o result
        equal "$(find . -name '*.tmp')" ""
    done
}

run_tests a_forgotten_name_replaces_no_data every_row_gets_a_prediction options_without_effect_are_errors \
    termination_spares_the_old_model folds_go_on_in_slices a_signal_leaves_no_draft
