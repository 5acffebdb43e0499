#!/bin/sh
# The command line on the order, the step and the baselines of rows in time.
. tests/harness.sh

train_series() { nntrain train --net narx --algorithm lm --hidden 2 --epochs 20 "$@"; }

# Takes the seconds between rows, and the statement that prints the time from s.
lag() {
    generate 150 1 time,pump,level "s = $1 * (i - 1); $2
        u = 2 * uniform() - 1; y = 0.7 * y + u; print u, y"
}
clock='printf "2024-01-01 00:%02d:%02d,", s / 60, s % 60'
count='printf "%d,", s'

a_series_is_set_beside_its_last_value_and_season() {
    generate 300 5 y 'y += uniform() - 0.5; print y' >walk.csv
    nntrain train walk.csv --algorithm sgd --epochs 1 --test-rows 241: --json
    has err "last value"
    parse_json
    near "$(value test.last_value_rmse)" "$(sed 1d walk.csv |
        awk 'NR > 240 { sum += ($1 - last) ^ 2; n++ } { last = $1 } END { print sqrt(sum / n) }')"
    generate 140 1 y 'print (i % 7) ^ 2 + uniform()' >weeks.csv
    train_series weeks.csv --json
    lacks err "last value"
    parse_json
    equal "$(value season)" 7
    between "$(value train.last_season_rmse)" 0.3 0.5
}

rows_are_taken_in_the_order_of_their_dates() {
    generate 60 1 day,y 'print 1900 + i "-01-01", i / 2 + uniform()' >sorted.csv
    { line sorted.csv 1 && sed 1d sorted.csv | awk '{ print (NR * 7) % 60 "|" $0 }' | sort -n | cut -d '|' -f 2; } >mixed.csv
    for name in sorted mixed; do
        train_series $name.csv -o $name.nnt
        nntrain forecast $name.nnt $name.csv --steps 2 -o $name.forecast
        nntrain predict $name.nnt $name.csv
        paste -d , $name.csv out | sort >$name.predicted
    done
    same sorted.nnt mixed.nnt
    same sorted.forecast mixed.forecast
    same sorted.predicted mixed.predicted
    { cat sorted.csv && sed 1d sorted.csv; } >twice.csv
    refused 1 "tell several series apart with --sequence" train twice.csv
}

an_absent_row_is_a_step_without_values() {
    lag 1 "$clock" >whole.csv
    sed 50,52d whole.csv >absent.csv
    sed '50,52s/,.*/,,/' whole.csv >blank.csv
    train_series whole.csv -o a.nnt
    for name in absent blank; do
        nntrain predict a.nnt $name.csv
        tail -n 90 out >$name.predicted
    done
    same absent.predicted blank.predicted
}

another_time_step_is_refused() {
    lag 1 "$clock" >fast.csv
    lag 10 "$clock" >slow.csv
    train_series fast.csv -o fast.nnt
    for words in "eval fast.nnt slow.csv" "predict fast.nnt slow.csv" "train slow.csv --from fast.nnt" \
        "train fast.csv --net narx --validation slow.csv"; do
        # shellcheck disable=SC2086 # several words
        refused 1 "time step is 1 second, but that of the rows from 1 on is 10 seconds" $words
    done
}

a_coarse_or_ignored_clock_gives_no_step() {
    lag 1.4 "$clock" >coarse.csv
    lag 1 "$clock" >ignored.csv
    for words in coarse.csv 'ignored.csv --ignore time'; do
        # shellcheck disable=SC2086
        train_series $words --json
        parse_json
        equal "$(value time_step) $(value rows)" "null 150"
    done
}

an_evenly_rising_column_is_the_time() {
    lag 0.03333 'printf "%.2f,", s' >rounded.csv
    train_series rounded.csv --json
    parse_json
    between "$(value time_step)" 0.033 0.034
    lag 4 "$count" >a.csv
    lag 8 "$count" >slow.csv
    train_series a.csv --json -o a.nnt
    parse_json
    equal "$(value inputs) $(value time_column) $(value time_step)" "1 time 4"
    refused 1 "4 in 'time', but that of the rows from 1 on is 8 in 'time'" eval a.nnt slow.csv
    for words in '--net narx --inputs time,pump' ''; do
        # shellcheck disable=SC2086
        train_briefly a.csv $words --json
        parse_json
        equal "$(value inputs)" 2
    done
}

each_series_gets_its_forecast() {
    generate 120 1 day,site,y 'print 1900 + int((i - 1) / 2) "-01-01", i % 2 ? "north" : "south", i % 2 * 50 + uniform()' >a.csv
    train_series a.csv --sequence site -o a.nnt
    nntrain forecast a.nnt a.csv --steps 1
    equal "$(cut -d , -f 2- out | xargs)" "site,date north,1960-01-01 south,1960-01-01"
    between "$(line out 2 | cut -d , -f 1)" 49 52
    between "$(line out 3 | cut -d , -f 1)" -1 2
}

a_search_of_two_epochs_has_real_figures() {
    generate 1000 1 u,y 'u = uniform(); y = 0.7 * y + u; print u, y' >a.csv
    nntrain train a.csv --net narx --epochs 2 --validation 0 --json
    parse_json
    between "$(value search | sed 's/.*RMSE \([^ ]*\) .*/\1/')" 1e-4 10
    lacks flat "loss 0x"
}

# A valve that all but switches, on a record too short to show what it does between.
no_seed_gives_a_plant_that_blows_up() {
    generate 900 7 u,y 'if (i > 600 || i % 25 == 1) u = i > 600 ? 2 * uniform() - 1 : int(3 * uniform()) - 1
        x = 0.9 * x + 0.1 * u; print u, 7 + 4 * x / (0.03 + (x < 0 ? -x : x)) + 0.01 * uniform()' >a.csv
    for seed in 1 2 3; do
        nntrain train a.csv --net narx --test-rows 601: --seed $seed --json
        parse_json
        between "$(value test.rmse)" 0 4 # half the plant's range
    done
}

run_tests a_series_is_set_beside_its_last_value_and_season rows_are_taken_in_the_order_of_their_dates \
    an_absent_row_is_a_step_without_values another_time_step_is_refused an_evenly_rising_column_is_the_time \
    a_coarse_or_ignored_clock_gives_no_step each_series_gets_its_forecast \
    a_search_of_two_epochs_has_real_figures no_seed_gives_a_plant_that_blows_up
