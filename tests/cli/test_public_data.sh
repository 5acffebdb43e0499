#!/bin/sh
# The command line on public data sets, where they are present.
. tests/harness.sh

concrete_trains_and_predicts_with_no_options() {
    need_real_data || return
    nntrain train "$real_data/tables/Concrete_Data.csv" -o concrete.nnt
    nntrain predict concrete.nnt "$real_data/tables/Concrete_Data.csv"
    equal "$(lines out)" 1031
    between "$(tr -d ' \r' <"$real_data/tables/Concrete_Data.csv" | paste -d, - out |
        awk -F, 'NR > 1 { sum += ($9 - $10) ^ 2 } END { print sqrt(sum / (NR - 1)) }')" 0 6
}

iris_is_named_from_one_typed_row() {
    need_real_data || return
    nntrain train "$real_data/tables/iris.csv" -o iris.nnt
    echo 5.1,3.5,1.4,0.2 >row
    nntrain predict iris.nnt - <row
    equal "$(line out 2 | cut -d, -f1)" Iris-setosa
}

abalone_scores_on_its_usual_split() {
    need_real_data || return
    nntrain train "$real_data/tables/abalone.csv" --test-rows 3134: --algorithm adam --epochs 60 --json
    parse_json
    equal "$(value rows) $(value inputs) $(value test.rows)" "3133 10 1044"
    between "$(value test.rmse)" 1.8 2.3
}

thyroid_classifies_from_one_hot_targets() {
    need_real_data || return
    nntrain train "$real_data/fann/thyroid.train" --test "$real_data/fann/thyroid.test" --algorithm adam --epochs 60 \
        -o thyroid.nnt --json
    parse_json
    between "$(value test.accuracy)" 0.95 1
    nntrain predict thyroid.nnt "$real_data/fann/thyroid.test"
    equal "$(awk -F, '{ print NF }' out | uniq) $(lines out)" "4 3601"
}

air_quality_keeps_its_missing_marker_in_the_model() {
    need_real_data || return
    train_briefly "$real_data/tables/AirQualityUCI.csv" --target 'CO(GT)' --missing -200 -o air.nnt
    nntrain eval air.nnt "$real_data/tables/AirQualityUCI.csv" --json
    parse_json
    # A row counts if it has its target and at least one input.
    equal "$(value rows) $(value skipped)" "$(awk -F';' 'NR > 1 && $1 != "" { inputs = 0
        for (k = 4; k <= 15; k++) inputs += $k + 0 != -200
        count[$3 + 0 != -200 && inputs]++ } END { print count[1], count[0] }' "$real_data/tables/AirQualityUCI.csv")"
}

run_tests concrete_trains_and_predicts_with_no_options iris_is_named_from_one_typed_row \
    abalone_scores_on_its_usual_split thyroid_classifies_from_one_hot_targets \
    air_quality_keeps_its_missing_marker_in_the_model
