#!/bin/sh
# Which rows of a table the command line scores, and which columns it learns from.
. tests/harness.sh

quick="--algorithm lm --hidden 8 --epochs 60 --json"

# Each takes ROWS and SEED. A unit has 12 rows, which lie together, two inputs of its own, and an offset.
units() {
    generate "$1" "$2" unit,a,b,y 'if (i % 12 == 1) { a = uniform(); b = uniform(); offset = 3 * uniform() }
        print "u" int((i - 1) / 12), a + 0.001 * uniform(), b, offset + 0.05 * uniform()'
}
noisy() { generate "$1" "$2" a,b,y 'a = uniform(); print a, uniform(), a + uniform()'; }

# Takes ROWS, and `dated` or `undated`.
walks() {
    generate "$1" 3 "$([ "$2" = undated ] || echo day,)a,b,y" 'a += uniform() - 0.5; b += uniform() - 0.5
        y += uniform() - 0.5; if ("'"$2"'" == "dated") printf "%d-01-01,", 1700 + i; print a, b, y'
}

reversed() { line "$1" 1 && sed 1d "$1" | sort -r; }

repeats_share_a_fold() {
    generate 60 1 '' 'print uniform(), uniform(), uniform(), uniform()' >once.csv
    cat once.csv once.csv once.csv >thrice.csv
    nntrain train thrice.csv --json
    parse_json
    between "$(value validation.r2)" -1 0.15
    equal "$(value validation.rows)" 180
    # shellcheck disable=SC2086 # several words
    nntrain train thrice.csv $quick --validation 0 --folds 3
    parse_json
    between "$(value folds.mean.r2)" -1e9 0
}

a_handful_of_settings_is_split_within() {
    generate 90 1 dose,y 'print i % 3, (i % 3) ^ 2 + 0.1 * uniform()' >a.csv
    nntrain train a.csv --json
    has err "hold at those settings"
    parse_json
    between "$(value validation.r2)" 0.99 1
}

records_and_groups_are_held_out_whole() {
    units 300 1 >a.csv
    { line a.csv 1 && sed 1d a.csv | sort -t , -k 4; } >mixed.csv
    for words in 'a.csv --sequence unit' 'mixed.csv --group unit'; do
        # shellcheck disable=SC2086
        nntrain train $words --json
        parse_json
        between "$(value validation.rmse)" 0.6 1.3 # an offset's deviation is 0.87
        # shellcheck disable=SC2086
        nntrain train $words $quick --folds 5
        parse_json
        between "$(value folds.mean.rmse)" 0.6 1e9
        equal "$(value folds.scores.0.rows)" 60
        has err "of only 4 groups"
    done
    sed '5s/^u[0-9]*//' a.csv >blank.csv
    refused 1 "row 4 has no group" train blank.csv --group unit
}

# shellcheck disable=SC2086
only_new_rows_are_scored_after_from() {
    noisy 600 1 >all.csv
    nntrain train all.csv --rows :400 $quick -o first.nnt
    nntrain train all.csv --rows :400 --from first.nnt --json -o same.nnt
    parse_json
    lacks flat validation.rmse
    refused 1 "no intervals" predict same.nnt all.csv --interval 0.9
    nntrain train all.csv --rows :500 --from first.nnt --json -o second.nnt
    parse_json
    between "$(value validation.rows)" 5 100
    equal "$(value calibration_rows)" "$(value validation.rows)"
    nntrain eval second.nnt all.csv --json
    parse_json
    equal "$(value seen)" 500
    head -n 300 all.csv >old.csv
    refused 1 "trained on these rows" predict second.nnt all.csv --interval 0.9 --calibrate old.csv
}

a_model_without_a_sketch_is_scored_on_a_validation_file_alone() {
    cp "$project/tests/compat/1.0/files/table.csv" "$project/tests/compat/1.0/files/mlp-float.nnt" .
    sed '2,$s/,/.5,/' table.csv >other.csv
    nntrain train table.csv --from mlp-float.nnt --json
    parse_json
    lacks flat validation.rmse
    nntrain train table.csv --from mlp-float.nnt --validation other.csv --json
    parse_json
    equal "$(value validation.rows)" 48
}

a_sketch_is_bounded_and_still_knows_its_rows() {
    for rows in 10000 30000; do
        noisy $rows 1 >a.csv
        nntrain train a.csv --algorithm lm --hidden 0 --epochs 2 --validation 0 -o $rows.nnt
    done
    equal "$(wc -c <10000.nnt)" "$(wc -c <30000.nnt)"
    nntrain train a.csv --from 30000.nnt --validation 0.2 --epochs 1 --json
    parse_json
    lacks flat validation.rmse
    nntrain export 30000.nnt --to bytes
    between "$(sed -n 's/^#define .*_SIZE \([0-9]*\).*/\1/p' out)" 100 3000
}

# shellcheck disable=SC2086
the_newest_rows_validate_however_the_file_runs() {
    walks 200 dated >up.csv
    reversed up.csv >down.csv
    { line up.csv 1 && sed 1d up.csv | sort -t , -k 4; } >mixed.csv
    nntrain train up.csv $quick
    parse_json
    wanted_baseline=$(value validation.baseline_rmse)
    for file in down.csv mixed.csv; do
        nntrain train $file $quick
        parse_json
        near "$(value validation.baseline_rmse)" "$wanted_baseline"
    done
}

undated_time_steps_draw_a_warning() {
    walks 200 undated >a.csv
    nntrain train a.csv
    has err "--split last"
    nntrain train a.csv --split last
    lacks err "--split last"
    noisy 200 1 >table.csv
    generate 200 1 a,b,y 'if (i % 8 == 1) a = uniform(); b = uniform(); print a, b, 3 * a + b' >sweeps.csv
    for file in table.csv sweeps.csv; do
        nntrain train $file --algorithm lm
        lacks err "--split last"
    done
}

groups_on_the_same_dates_draw_a_warning() {
    generate 200 1 day,site,a,y 'print 1900 + int((i - 1) / 20) "-01-01", "s" i % 20, uniform(), uniform()' >a.csv
    train_briefly a.csv --group site
    has err "not at later ones"
    train_briefly a.csv --ignore site
    lacks err "not at later ones"
}

rows_are_known_again_with_fewer_digits() {
    generate 200 1 a,b,y 'printf "%.15g,%.15g,%.15g\n", uniform(), uniform(), uniform()' >long.csv
    awk -F , 'NR == 1 { print; next } { printf "%.9f,%.9f,%.9f\n", $1, $2, $3 }' long.csv >short.csv
    train_briefly long.csv -o a.nnt
    nntrain eval a.nnt short.csv --json
    parse_json
    between "$(value seen)" 195 200
}

training_rows_are_no_validation_rows() {
    noisy 60 1 >a.csv
    reversed a.csv >copy.csv
    for file in a.csv copy.csv; do refused 1 "are training rows too" train a.csv --validation $file; done
    { noisy 30 2 && sed -n 2,11p a.csv; } >partly.csv
    train_briefly a.csv --validation partly.csv --json
    has err "left out: 10"
    parse_json
    equal "$(value validation.rows)" 30
}

closing_one_hot_columns_are_one_target() {
    generate 150 1 '' 'k = int(3 * uniform()); print uniform(), uniform(), k == 0, k == 1, k == 2' >a.csv
    train_briefly a.csv --json
    parse_json
    equal "$(value task) $(value inputs) $(value outputs)" "classify 2 3"
    train_briefly a.csv --target 5 --json
    parse_json
    equal "$(value inputs)" 2
    for script in 's/,0,/,False,/g; s/,0,/,False,/; s/,0$/,False/; s/,1/,True/' 's/,0,/,-1,/g; s/,0,/,-1,/; s/,0$/,-1/'; do
        sed "$script" a.csv >flags.csv
        train_briefly flags.csv --json
        parse_json
        equal "$(value inputs)" 2
    done
}

a_marker_in_the_target_stops_the_run() {
    for marker in -200 -999 9999; do
        generate 100 1 a,y "a = uniform(); print a, i % 10 ? 1 + 5 * a : $marker" >a.csv
        refused 1 "--missing $marker if it means that there is no value, or --not-missing $marker" train a.csv
        train_briefly a.csv --missing $marker --json
        parse_json
        equal "$(value rows)" 90
        train_briefly a.csv --not-missing $marker --json
        parse_json
        equal "$(value rows)" 100
    done
    generate 100 1 a,y 'a = uniform(); print a, i % 5 ? 1 + 5 * a : -998 - i % 2' >two.csv
    refused 1 "recurs in the target" train two.csv
    generate 100 1 a,y 'a = uniform(); print a, i % 3 ? 500 + a : 0' >zeros.csv
    generate 100 1 a,y 'a = 1500 * uniform(); print a, (a > 999 ? 999 : a)' >capped.csv
    train_briefly zeros.csv
    train_briefly capped.csv
}

a_column_of_rounding_noise_is_constant() {
    generate 60 1 a,k,y 'a = uniform(); print a, i % 2 ? "0.3" : "0.30000000000000004", a + 0.1 * uniform()' >a.csv
    nntrain train a.csv --algorithm lm --hidden 3 -o a.nnt
    printf 'a,k\n0.5,0.3\n0.5,0.3000001\n' >new.csv
    nntrain predict a.nnt new.csv
    equal "$(line out 2)" "$(line out 3)"
}

two_spirals_are_learnt_and_noise_is_not() {
    generate 194 1 '' 'k = int((i - 1) / 2); r = (104 - k) / 104 * (i % 2 ? 1 : -1); t = k * 0.19635
        print r * sin(t), r * cos(t), i % 2 ? "left" : "right"' >spirals.csv
    nntrain train spirals.csv --validation 0 --json
    parse_json
    between "$(value train.accuracy)" 0.95 1
    generate 194 1 '' 'print uniform(), uniform(), i % 2 ? "left" : "right"' >noise.csv
    nntrain train noise.csv --validation 0 --json
    parse_json
    between "$(value train.accuracy)" 0.4 0.65
}

the_baseline_after_from_is_that_of_the_new_rows() {
    generate 60 1 x,kind 'print i % 4 + uniform(), i % 4 == 0 ? "a" : i % 4 == 1 ? "b" : "c"' >three.csv
    generate 40 2 x,kind 'print i % 2 + uniform(), i % 2 ? "b" : "a"' >two.csv
    train_briefly three.csv -o three.nnt
    nntrain train two.csv --from three.nnt --validation 0 --json
    parse_json
    equal "$(value train.baseline_accuracy)" 0.5
}

a_new_category_after_from_draws_a_warning() {
    generate 40 1 x,kind,y 'print uniform(), i % 2 ? "b" : "a", uniform()' >old.csv
    generate 40 2 x,kind,y 'print uniform(), i % 4 ? "b" : "c", uniform()' >new.csv
    train_briefly old.csv -o old.nnt
    nntrain train new.csv --from old.nnt --epochs 2
    has err "'kind' has a category that the earlier model lacks count it as missing: 10"
}

cross_entropy_has_no_cap() {
    generate 40 2 x,kind 'print i % 2 + 0.5 * uniform(), i % 2 ? "b" : "a"' >two.csv
    nntrain train two.csv --algorithm lm --hidden 0 -o two.nnt
    for x in 1000 10000; do
        printf 'x,kind\n%s,a\n' $x >far.csv
        nntrain eval two.nnt far.csv --json
        parse_json
        value cross_entropy >>losses
    done
    between "$(line losses 1)" 1000 1e6
    between "$(awk 'NR == 1 { first = $1 } END { print $1 / first }' losses)" 9.9 10.1
}

run_tests repeats_share_a_fold a_handful_of_settings_is_split_within records_and_groups_are_held_out_whole \
    only_new_rows_are_scored_after_from a_model_without_a_sketch_is_scored_on_a_validation_file_alone \
    a_sketch_is_bounded_and_still_knows_its_rows the_newest_rows_validate_however_the_file_runs \
    groups_on_the_same_dates_draw_a_warning rows_are_known_again_with_fewer_digits \
    undated_time_steps_draw_a_warning training_rows_are_no_validation_rows closing_one_hot_columns_are_one_target \
    a_marker_in_the_target_stops_the_run a_column_of_rounding_noise_is_constant two_spirals_are_learnt_and_noise_is_not \
    the_baseline_after_from_is_that_of_the_new_rows a_new_category_after_from_draws_a_warning cross_entropy_has_no_cap
