#!/bin/sh
# The train command: which rows go where, and what it reports.
. tests/harness.sh

defaults_learn_a_regression() {
    volumes 300 1 >a.csv
    volumes 100 2 >test.csv
    nntrain train a.csv -o a.nnt --test test.csv --json
    parse_json
    between "$(value test.rmse)" 0 2
    between "$(value test.r2)" 0.99 1
    between "$(value test.baseline_rmse)" 22 38
    equal "$(value rows) $(value inputs) $(value outputs) $(value test.rows) $(value model)" "300 2 1 100 a.nnt"
    for key in algorithm device isa threads ranks weights members epochs stop seconds train.mae; do
        check "$key is absent" test -n "$(value $key)"
    done
    empty err
}

summary_of_a_regression_has_the_mean_beside_it() {
    volumes 100 1 >a.csv
    train_briefly a.csv -o a.nnt
    for part in "100 rows" volume "width, height" "2-4-1" "17 weights" "adam, 5 epochs" "RMSE of mean" validation; do
        has out "$part"
    done
    train_briefly a.csv
    has out "-o MODEL would keep the model"
}

summary_of_a_classifier_has_confusion_and_recall() {
    fruit 150 1 >a.csv
    fruit 30 2 | sed '2s/lemon/plum/' >test.csv
    nntrain train a.csv --test test.csv
    tr -s ' ' <out >summary
    for row in " apple lemon plum recall" "apple 10 0 0 100.0%" "lemon 0 9 0 100.0%" "plum 0 1 10 90.9%"; do
        has summary "$row"
    done
    has summary "test 30 96.7%"
}

many_classes_are_summed_up_by_the_worst() {
    generate 200 1 x,class 'print i % 20 + uniform() / 2, "c" (i % 20)' >a.csv
    train_briefly a.csv
    has out "lowest recalls of 20 classes"
    train_briefly a.csv --json
    parse_json
    equal "$(grep -c '^train.confusion' flat)" 400
}

run_repeats_unless_the_seed_changes() {
    volumes 100 1 >a.csv
    train_briefly a.csv -o first.nnt
    train_briefly a.csv -o again.nnt --threads 1 --device auto
    train_briefly a.csv -o other.nnt --seed 1
    same first.nnt again.nnt
    differ first.nnt other.nnt
}

several_files_and_standard_input_read_as_one_file() {
    volumes 100 1 >all.csv
    sed 41q all.csv >a.csv
    sed 2,41d all.csv >b.csv
    train_briefly all.csv -o all.nnt
    train_briefly a.csv b.csv -o parts.nnt
    has out "and 1 more file"
    train_briefly - -o piped.nnt <all.csv
    same all.nnt parts.nnt
    same all.nnt piped.nnt
    fruit 30 1 >c.csv
    refused 1 "c.csv cannot follow a.csv" train a.csv c.csv
}

rows_pick_what_a_shorter_file_would_hold() {
    volumes 100 1 >all.csv
    sed -n '1p;22,81p' all.csv >part.csv
    train_briefly part.csv -o part.nnt
    train_briefly all.csv --rows 21:80 -o rows.nnt
    same part.nnt rows.nnt
}

test_rows_never_steer_training() {
    volumes 100 1 >all.csv
    sed 81q all.csv >part.csv
    train_briefly part.csv -o part.nnt
    train_briefly all.csv --test-rows 81: -o rows.nnt --json
    parse_json
    equal "$(value rows) $(value test.rows)" "80 20"
    rmse=$(value test.rmse)
    train_briefly part.csv --test all.csv --test-rows 81:100 -o file.nnt --json
    parse_json
    near "$(value test.rmse)" "$rmse"
    same part.nnt rows.nnt
    same part.nnt file.nnt
    train_briefly all.csv --test all.csv
    has err "the test rows are trained on too"
}

test_file_is_read_as_the_training_file_was() {
    generate 60 1 '' 'x = uniform(); print 2 * x, uniform(), x' >a.csv
    cp a.csv test.csv
    train_briefly a.csv --target 1 --ignore 2 --validation 0 --test test.csv --json
    parse_json
    near "$(value test.rmse)" "$(value train.rmse)"
}

bad_test_file_does_not_cost_the_model() {
    volumes 100 1 >a.csv
    fruit 30 1 >test.csv
    exits 1 train a.csv --epochs 5 --test test.csv -o a.nnt
    has err "the test rows were not scored"
    nntrain eval a.nnt a.csv
}

validation_is_a_fraction_a_file_or_none() {
    volumes 100 1 >a.csv
    volumes 33 2 >held.csv
    train_briefly a.csv --validation 0.25 --json
    parse_json
    equal "$(value train.rows) $(value validation.rows)" "75 25"
    train_briefly a.csv --validation held.csv --json
    parse_json
    equal "$(value train.rows) $(value validation.rows)" "100 33"
    train_briefly a.csv --validation 0 --json
    parse_json
    equal "$(value train.rows) $(value validation.rows)" "100 "
    refused 2 "below 1" train a.csv --validation 15
}

# write_idx NAME ROWS: images of 2 x 2 bytes, and labels that give the place of the bright one.
write_idx() {
    count="\\0\\0\\0\\$(printf %o "$2")"
    images=$(generate "$2" "$2" '' 'for (k = 0; k < 4; k++) printf "\\%o", 50 * uniform() + 200 * (k == i % 4)')
    labels=$(generate "$2" 1 '' 'printf "\\%o", i % 4')
    # shellcheck disable=SC2059 # the bytes are spelled as a format's octal escapes
    printf "\\0\\0\\10\\3$count\\0\\0\\0\\2\\0\\0\\0\\2$images" >"$1.idx" &&
        printf "\\0\\0\\10\\1$count$labels" >"$1.labels"
}

labels_come_from_second_files() {
    write_idx train 200
    write_idx held 24
    write_idx test 40
    nntrain train train.idx --labels train.labels --validation held.idx --validation-labels held.labels \
        --test test.idx --test-labels test.labels -o a.nnt --json
    parse_json
    equal "$(value outputs) $(value validation.rows) $(value test.rows)" "4 24 40"
    between "$(value inputs)" 4 36 # with any bins
    equal "$(value test.accuracy)" 1
    nntrain eval a.nnt test.idx --labels test.labels
    has out "100.0%"
    refused 2 "needs --test-labels" train train.idx --labels train.labels --test test.idx
}

from_goes_on_where_a_model_stopped() {
    volumes 200 1 >a.csv
    nntrain train a.csv --algorithm rprop --hidden 7 --epochs 300 --validation 0 -o first.nnt --json
    parse_json
    rmse=$(value train.rmse)
    nntrain train a.csv --from first.nnt --algorithm sgd --rate 1e-12 --epochs 1 --validation 0 --json
    parse_json
    equal "$(value weights)" 29
    near "$(value train.rmse)" "$rmse"
}

log_has_a_line_per_epoch() {
    volumes 100 1 >a.csv
    train_briefly a.csv --log log.csv --json
    parse_json
    equal "$(line log.csv 1)" round,epoch,train_loss,validation_loss,rate,seconds
    equal "$(sed 1d log.csv | cut -d, -f2 | xargs)" "1 2 3 4 5"
    near "$(awk -F, -v best="$(value best_epoch)" '$2 == best { print sqrt($4) }' log.csv)" "$(value validation.rmse)"
    train_briefly a.csv --log log.csv --validation 0
    equal "$(line log.csv 2 | cut -d, -f4)" ""
}

divergence_fails_and_saves_nothing() {
    volumes 100 1 >a.csv
    refused 1 "diverged" train a.csv --algorithm sgd --activation linear --rate 1000 -o a.nnt
    absent a.nnt
}

useless_model_draws_a_warning_unless_quiet() {
    generate 400 1 x,y 'print uniform(), uniform()' >noise.csv
    nntrain train noise.csv --test-rows 201: --epochs 20
    has err "no better than predicting the mean"
    nntrain train noise.csv --test-rows 201: --epochs 20 --quiet --json
    empty err
    parse_json
    has flat "no better than predicting the mean"
}

run_tests defaults_learn_a_regression summary_of_a_regression_has_the_mean_beside_it \
    summary_of_a_classifier_has_confusion_and_recall many_classes_are_summed_up_by_the_worst \
    run_repeats_unless_the_seed_changes several_files_and_standard_input_read_as_one_file \
    rows_pick_what_a_shorter_file_would_hold test_rows_never_steer_training test_file_is_read_as_the_training_file_was \
    bad_test_file_does_not_cost_the_model validation_is_a_fraction_a_file_or_none labels_come_from_second_files \
    from_goes_on_where_a_model_stopped log_has_a_line_per_epoch divergence_fails_and_saves_nothing \
    useless_model_draws_a_warning_unless_quiet
