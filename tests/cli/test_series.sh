#!/bin/sh
# The command line on rows that are time steps: records, feedback and forecasts.
. tests/harness.sh

# Both take ROWS. The wave has a period of a year, from January 2000 on; the plant is a lag, with 100 rows to a run.
wave() {
    generate "$1" 1 month,level 'm = i - 1
        print sprintf("%d-%02d", 2000 + int(m / 12), m % 12 + 1), 50 + 10 * sin(m * 0.5235987756) + 0.02 * uniform()'
}

plant() {
    generate "$1" 1 run,pump,level 'if (i % 100 == 1) y = 0
        u = 2 * uniform() - 1; y = 0.7 * y + u; print "r" int((i - 1) / 100), u, y + 0.02 * uniform()'
}

train_series() { nntrain train --net narx --algorithm lm --hidden 2 --epochs 20 "$@"; }
field() { line "$1" "$2" | cut -d, -f"$3"; }

info_shows_records_and_dates() {
    plant 300 >plant.csv
    nntrain info plant.csv --sequence run
    has out "Records   3"
    has out "sequence"
    nntrain info plant.csv --sequence run --json
    parse_json
    equal "$(value records) $(value columns.0.role) $(value input_columns) $(value dated)" "3 sequence 1 0"
    wave 24 | sed 5d >wave.csv
    nntrain info wave.csv
    has out "2000-01 to 2001-12, ascending, with 1 gap"
    has out "1 target from its own past"
    nntrain info wave.csv --json
    parse_json
    equal "$(value records) $(value dated) $(value date_gaps) $(value input_columns)" "1 1 1 0"
}

a_series_is_continued_with_its_dates() {
    wave 240 >wave.csv
    nntrain train wave.csv -o wave.nnt --json
    parse_json
    equal "$(value net) $(value inputs) $(value records)" "structural 0 1"
    nntrain forecast wave.nnt wave.csv --steps 13
    empty err
    equal "$(lines out) $(line out 1) $(field out 2 2) $(field out 14 2)" "14 level,date 2020-01 2021-01"
    between "$(field out 5 1)" 59 61
    between "$(field out 11 1)" 39 41
    mv out printed
    nntrain forecast wave.nnt wave.csv --steps 13 -o written
    same printed written
    nntrain forecast wave.nnt wave.csv --rows :123 --steps 2 --json
    parse_json
    equal "$(value columns.0) $(value dates.0) $(value dates.1)" "level 2010-04 2010-05"
    between "$(value predictions.0.0)" 59 61
    sed 1d wave.csv | cut -d, -f2 >bare
    nntrain forecast wave.nnt - --steps 13 <bare
    equal "$(cat out)" "$(cut -d, -f1 printed)"
}

symbols_are_continued_by_name() {
    generate 300 1 '' 'print substr("abc", i % 3 + 1, 1)' >symbols
    nntrain train symbols --net elman --hidden 4 -o symbols.nnt
    nntrain forecast symbols.nnt symbols --steps 3
    equal "$(line out 1)" column1,p_a,p_b,p_c
    equal "$(sed 1d out | cut -d, -f1 | tr -d '\n')" bca
}

a_plant_is_forecast_from_future_inputs() {
    plant 300 >plant.csv
    train_series plant.csv --sequence run -o plant.nnt
    sed -n '1p;282,$p' plant.csv >future.csv
    nntrain forecast plant.nnt plant.csv --rows :280 --future future.csv
    equal "$(lines out)" 21
    between "$(paste -d, future.csv out | awk -F, 'NR > 1 { sum += ($3 - $4) ^ 2 } END { print sqrt(sum / 20) }')" 0 0.1
    head -n 6 out >first
    cut -d, -f2 future.csv >inputs.csv
    nntrain forecast plant.nnt plant.csv --rows :280 --future inputs.csv --steps 5
    equal "$(lines out)" 16
    sed -n '1p;/,r2$/p' out >last
    same last first
    refused 1 "future.csv has 20" forecast plant.nnt plant.csv --future future.csv --steps 21
    refused 2 "--future FILE" forecast plant.nnt plant.csv --steps 5
    refused 2 "would overwrite" forecast plant.nnt plant.csv --future future.csv -o future.csv
}

the_future_brings_its_own_dates() {
    plant 60 | cut -d, -f2 >pump
    wave 60 | paste -d, pump - >all.csv
    train_series all.csv -o a.nnt
    sed -n '1p;50,$p' all.csv >future.csv
    nntrain forecast a.nnt all.csv --rows :48 --future future.csv
    equal "$(field out 2 2)" 2004-01
    lacks err "the future starts"
    nntrain forecast a.nnt all.csv --rows :40 --future future.csv
    equal "$(field out 2 2)" 2004-01
    has err "the future starts at 2004-01, but the step after the data is 2003-05"
}

wrong_forecasts_are_refused() {
    wave 60 >wave.csv
    volumes 50 1 >a.csv
    train_series wave.csv -o wave.nnt
    train_briefly a.csv -o a.nnt
    refused 2 "say how far" forecast wave.nnt wave.csv
    for steps in 0 -1 2.5 many 99999999999999999999999; do
        refused 2 "a whole number from 1" forecast wave.nnt wave.csv --steps $steps
    done
    refused 2 "no inputs to take" forecast wave.nnt wave.csv --future wave.csv
    refused 2 "use predict" forecast a.nnt a.csv --steps 1
    refused 2 "--warmup does not apply" forecast wave.nnt wave.csv --steps 1 --warmup 3
    refused 2 "--steps does not apply" predict wave.nnt wave.csv --steps 1
    refused 1 "lacks the model's target 'level'" forecast wave.nnt a.csv --steps 1
}

summaries_show_the_net_and_its_delays() {
    plant 300 >plant.csv
    train_series plant.csv --sequence 1 --input-delays 0:2,5 --output-delays 1:2 -o plant.nnt
    has out "Records   3"
    has out "narx"
    has out "up to 5 steps"
    has out "the inputs at 0:2,5"
    has out "the outputs at 1:2"
    has out "one-step RMSE"
    nntrain info plant.nnt --json
    parse_json
    equal "$(value net) $(value longest_delay) $(value resets) $(value nets.0.1.delays.3)" "narx 5 0 5"
    between "$(value train.rmse_one_step)" 0 0.1
    nntrain eval plant.nnt plant.csv --json
    parse_json
    equal "$(value records) $(value rows)" "3 285"
    volumes 50 1 >a.csv
    train_briefly a.csv
    lacks out "one-step"
    lacks out "Delays"
    train_briefly a.csv --json
    parse_json
    equal "$(value longest_delay) $(value train.rmse_one_step)" "0 null"
}

warmup_and_one_step_choose_the_feedback() {
    plant 300 >plant.csv
    train_series plant.csv --sequence run --test-rows 201: --warmup 20 -o plant.nnt --json
    parse_json
    equal "$(value test.rows)" 80
    free_run=$(value test.rmse) one_step=$(value test.rmse_one_step)
    nntrain eval plant.nnt plant.csv --rows 201: --warmup 20 --json
    parse_json
    near "$(value rmse)" "$free_run"
    nntrain eval plant.nnt plant.csv --rows 201: --warmup 20 --one-step --json
    parse_json
    near "$(value rmse)" "$one_step"
    nntrain eval plant.nnt plant.csv --rows 201: --warmup 0 --json
    parse_json
    equal "$(value rows)" 100

    sed '52s/[^,]*$/3/' plant.csv >changed.csv
    nntrain predict plant.nnt plant.csv -o free
    nntrain predict plant.nnt changed.csv
    same out free
    nntrain predict plant.nnt plant.csv --one-step -o fed
    nntrain predict plant.nnt changed.csv --one-step
    equal "$(head -n 52 out)" "$(head -n 52 fed)"
    differ out fed
    nntrain predict plant.nnt changed.csv --warmup 60
    differ out free
}

gaps_draw_a_warning_and_descending_dates_are_sorted() {
    wave 60 >wave.csv
    sed '10d;20,22d' wave.csv >gaps.csv
    train_series gaps.csv -o wave.nnt
    has err "the dates of the training rows have 2 gaps"
    for command in predict eval 'forecast --steps 1'; do
        # shellcheck disable=SC2086
        nntrain $command wave.nnt gaps.csv
        has err "2 gaps"
    done
    nntrain eval wave.nnt wave.csv
    lacks err "gap"
    paste -d, gaps.csv gaps.csv | sed '1s/.*/month,x,again,y/' >table.csv
    train_briefly table.csv
    lacks err "gap"
    { line wave.csv 1 && sed 1d wave.csv | sort -r; } >backwards.csv
    train_series backwards.csv -o backwards.nnt
    train_series wave.csv -o wave.nnt
    same backwards.nnt wave.nnt
}

sunspots_go_on_into_the_next_year() {
    need_real_data || return
    train_series "$real_data/series/monthly-sunspots.csv" -o sunspots.nnt
    nntrain forecast sunspots.nnt "$real_data/series/monthly-sunspots.csv" --steps 2
    equal "$(line out 1) $(field out 3 2)" "Sunspots,date 1984-02"
    between "$(field out 2 1)" 10 80
}

run_tests info_shows_records_and_dates a_series_is_continued_with_its_dates symbols_are_continued_by_name \
    a_plant_is_forecast_from_future_inputs the_future_brings_its_own_dates wrong_forecasts_are_refused \
    summaries_show_the_net_and_its_delays warmup_and_one_step_choose_the_feedback \
    gaps_draw_a_warning_and_descending_dates_are_sorted sunspots_go_on_into_the_next_year
