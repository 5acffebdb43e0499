#!/bin/sh
# shellcheck disable=SC2016 # awk has its own dollars
# A model for each value of a column, from the command line.
. tests/harness.sh

quick="--algorithm lm --hidden 2 --epochs 20"

# Takes the three ids, SEED and ROWS. The second id's readings lie 10 higher, and the third's 20.
probes() {
    generate "${3:-120}" "$2" x,id,y 'split("'"$1"'", ids, " "); x = uniform(); print x, ids[i % 3 + 1], x + 10 * (i % 3) + 0.01 * uniform()'
}

# shellcheck disable=SC2086 # several words
fit_each() { nntrain train --each id $quick "$@"; }

ids_that_differ_as_text_get_a_model_each() {
    for ids in '101 102 103' '7 07 007' '1.1 1.10 1.2' '101 102 A7' '10A 12A 14A' '2024-01-01 2024-01-02 2024-01-03' \
        '12345678901234567891 12345678901234567892 12345678901234567893'; do
        probes "$ids" 1 >train.csv
        probes "$ids" 2 >test.csv
        fit_each train.csv --test test.csv --json
        parse_json
        equal "$(value each)" id
        between "$(value test.rmse)" 0 0.02
    done
}

thousands_of_names_are_no_identifier() {
    generate 12000 1 id,x,y 'x = uniform(); print "probe-" i % 1200, x, x + i % 1200' >many.csv
    nntrain train many.csv --each id --algorithm lm --hidden 0 --epochs 3
    has out 'one for each of 1200 of the 1200 values of id'
    empty err
}

predict_routes_rows_and_warns_of_new_values() {
    probes 'a b c' 1 >train.csv
    fit_each train.csv --validation 0.3 -o m.nnt --report page.html --importance
    has page.html 'A model for each id'
    printf 'id,x\nc,0.5\nz,0.5\na,0.5\n' >new.csv
    nntrain predict m.nnt new.csv --interval 0.9 --derivatives
    has err "'id' has a value that training did not see ('z') in 1 row; the pooled model"
    check 'the rows are routed, and only the new one is unsure' awk -F, '
        NR == 2 && !($1 > 20.4 && $1 < 20.6 && $3 - $2 < 0.1 && $4 > 0.9) { exit 1 }
        NR == 3 && !($3 - $2 > 10) { exit 1 }
        NR == 4 && !($1 > 0.4 && $1 < 0.6) { exit 1 }' out
}

one_submodel_can_be_exported() {
    probes '01 02 03' 1 >train.csv
    fit_each train.csv -o m.nnt
    nntrain info m.nnt --json
    parse_json
    equal "$(value submodels.1.value) $(value submodels.1.value_rows)" '02 40'
    refused 1 'export one with --submodel VALUE' export m.nnt -o m.c
    refused 2 "training saw no '9' in 'id'" export m.nnt --submodel 9 -o m.c
    nntrain export m.nnt --submodel 02 -o one.nnt
    nntrain export m.nnt --submodel 2 -o one.c
    printf 'x\n0.5\n' >new.csv
    nntrain predict one.nnt new.csv
    between "$(line out 2)" 10.4 10.6
    refused 2 'was trained with --each' export one.nnt --submodel 2 -o two.c
}

validation_files_folds_and_checkpoints_work() {
    probes 'a b c' 1 >train.csv
    probes 'a b a' 2 60 | awk -F, '$3 < 15 || NR == 1' >held.csv
    fit_each train.csv --validation held.csv --folds 2 --checkpoint run -o m.nnt --json
    parse_json
    between "$(value validation.rmse)" 0 0.02
    fit_each train.csv --validation held.csv --resume run -o again.nnt
    same m.nnt again.nnt
    # shellcheck disable=SC2086 # several words
    refused 1 'it has --each' train train.csv $quick --validation held.csv --resume run
}

resaved_and_new_ids_find_their_models() {
    probes '01 02 03' 1 >train.csv
    fit_each train.csv -o m.nnt
    printf 'id,x\n2.0,0.5\n3,0.5\nX7,0.5\n' >new.csv
    nntrain predict m.nnt new.csv
    between "$(line out 2)" 10.4 10.6
    between "$(line out 3)" 20.4 20.6
    has err "did not see ('X7') in 1 row"
}

# The last ids have too few rows for a model, and lie far from the others.
the_score_and_the_intervals_hold_for_small_values() {
    rows='x = uniform(); k = i < 600 ? i % 3 : 3 + i % 5; print "s" k, x, x + (k > 2) * 40 + 0.1 * uniform()'
    generate 640 1 id,x,y "$rows" >train.csv
    generate 640 2 id,x,y "$rows" >test.csv
    fit_each train.csv --test test.csv -o m.nnt --json
    parse_json
    between "$(value validation.rmse)" "$(value test.rmse | awk '{ print 0.8 * $1 }')" 12
    between "$(value validation.rows)" 40 160
    nntrain predict m.nnt test.csv --interval 0.9
    check 'they are covered' awk -F, 'NR > 610 && $3 < 41 { exit 1 }' out
    generate 600 1 id,x,y 'x = uniform(); print "s" i % 40, x, x + 0.1 * uniform()' >few.csv
    nntrain train few.csv --each id --algorithm lm --json
    parse_json
    between "$(value validation.rows)" 80 160
}

run_tests resaved_and_new_ids_find_their_models the_score_and_the_intervals_hold_for_small_values \
    ids_that_differ_as_text_get_a_model_each thousands_of_names_are_no_identifier \
    predict_routes_rows_and_warns_of_new_values one_submodel_can_be_exported validation_files_folds_and_checkpoints_work
