#!/bin/sh
# Intervals, derivatives, importance, folds and the page, from the command line.
. tests/harness.sh

# A plane, with noise that is uniform within 1.
plane() {
    generate "$1" "$2" 'a,colour,b,y' 'a = 10 * uniform(); b = uniform(); red = uniform() < 0.5
        print a, red ? "red" : "blue", b, 3 * a - 2 * b + red + 2 * uniform() - 1'
}

# covered FILE COLUMN: the share of its rows whose target lies within the bounds in `out`.
covered() {
    paste -d, out "$1" | awk -F, -v c="$2" 'NR > 1 { n++; hits += $2 <= $(3 + c) && $(3 + c) <= $3 } END { print hits / n }'
}

intervals_cover_their_level() {
    plane 1500 1 >a.csv
    plane 1500 2 >b.csv
    plane 1500 3 >c.csv
    nntrain train a.csv --algorithm lm --hidden 0 --validation 0.6 -o a.nnt
    nntrain predict a.nnt b.csv --interval 0.9
    equal "$(line out 1)" y,y_low,y_high
    between "$(covered b.csv 4)" 0.86 0.94
    nntrain predict a.nnt b.csv --deviation
    equal "$(line out 1)" y,y_sd
    between "$(line out 2 | cut -d, -f2)" 0.5 0.62
    nntrain eval a.nnt b.csv --report a.html
    has a.html "Coverage of the intervals"
    nntrain train a.csv --algorithm lm --hidden 0 --validation 0 -o a.nnt
    refused 1 "--calibrate" predict a.nnt b.csv --interval 0.9
    nntrain predict a.nnt b.csv --interval 50% --calibrate c.csv
    between "$(covered b.csv 4)" 0.44 0.56
    sed '1s/.*/p,q,r/' b.csv | cut -d, -f1-3 >renamed.csv
    nntrain predict a.nnt renamed.csv --inputs p,q,r --interval 0.5 --calibrate c.csv
    between "$(covered b.csv 4)" 0.44 0.56
    head -n 51 c.csv >few.csv
    refused 1 "needs 99 calibration rows" predict a.nnt b.csv --interval 0.99 --calibrate few.csv
    refused 2 "between 0 and 1" predict a.nnt b.csv --interval 90
    refused 2 "needs --interval" predict a.nnt b.csv --calibrate c.csv
}

# The classes overlap on a quarter of the line, where one answer is right only half the time.
# The probability is x, so no rows tie, which would make a set cover more than its level. Both classes are then due
# where x is between the root of 0.05 and 1 less that: in 553 rows.
a_classifier_allows_for_several_classes() {
    for seed in 1 2; do
        generate 1000 $seed x,side 'x = uniform(); print x, uniform() < x ? "right" : "left"' >$seed.csv
    done
    nntrain train 1.csv --algorithm lm --hidden 2 --validation 0.5 -o a.nnt
    nntrain predict a.nnt 2.csv --interval 0.95
    equal "$(line out 1)" side,p_left,p_right,in_left,in_right
    paste -d, out 2.csv | awk -F, 'NR > 1 { hits += $7 == "left" ? $4 : $5; both += $4 * $5 } END { print hits, both }' >counts
    between "$(cut -d' ' -f1 counts)" 915 985
    between "$(cut -d' ' -f2 counts)" 450 660
}

derivatives_are_in_the_datas_units() {
    plane 2000 1 >a.csv
    printf 'b,a,colour\n0.5,4,red\nNA,NA,NA\n' >b.csv
    nntrain train a.csv --algorithm lm --hidden 0 -o a.nnt
    nntrain predict a.nnt b.csv --derivatives --interval 0.5 --json
    parse_json
    equal "$(value columns.3) $(value columns.4) $(value columns.5)" "d(y)/d(a) d(y)/d(b) "
    between "$(value predictions.0.3)" 2.98 3.02
    between "$(value predictions.0.4)" -2.2 -1.8
    equal "$(value predictions.1.1) $(value predictions.1.4)" "null null"
    cut -d, -f4 a.csv >series.csv
    train_briefly series.csv --rows 1:50 -o series.nnt
    refused 2 "no inputs" predict series.nnt series.csv --derivatives
}

folds_and_importance_are_reported() {
    plane 200 1 >a.csv
    nntrain train a.csv --algorithm lm --hidden 0 --folds 4 --importance --json --log log.csv -o a.nnt
    parse_json
    equal "$(value folds.count) $(value folds.in_time) $(value folds.scores.3.rows)" "4 false 50"
    between "$(value folds.mean.rmse)" 0.5 0.67
    between "$(value folds.deviation.rmse)" 0.001 0.1
    equal "$(value importance.0.name) $(lines log.csv)" "a $(($(value epochs) + 1))"
    between "$(value importance.0.share)" 0.9 1.1
    nntrain train a.csv --algorithm lm --hidden 0 -o alone.nnt
    same a.nnt alone.nnt
    refused 1 "too few rows are known to be new" train a.csv --from a.nnt --folds 2
    plane 200 2 >b.csv
    nntrain train b.csv --from a.nnt --folds 2 --test-rows 200: --importance --json
    parse_json
    between "$(value importance.0.share)" 0.9 1.1
    nntrain eval a.nnt a.csv --importance
    has out "colour"
    train_briefly a.csv --net narx --folds 2
    has out "Cross-validation, forward in time"
    exits 1 train a.csv --algorithm lm --hidden 0 --folds 300 -o kept.nnt
    has err "200 usable rows do not make 300 folds"
    absent kept.nnt
    refused 2 "from 2" train a.csv --folds 1
}

the_page_has_the_command_that_repeats_the_run() {
    volumes 100 1 >"it's a.csv"
    train_briefly "it's a.csv" --test-rows 81: --folds 2 --report a.html -o a.nnt
    for part in "Learning curves" "Predicted against measured" Residuals "test rows" "2 folds" "<td>height</td>"; do
        has a.html "$part"
    done
    mv a.nnt first.nnt
    repeat=$(sed -n "s|^<pre>\(nntrain .*\)</pre>|\1|p" a.html | sed "s/&#39;/'/g")
    eval "$repeat"
    same a.nnt first.nnt
    nntrain eval a.nnt "it's a.csv" --report b.html
    has b.html Residuals
    lacks b.html "Learning curves"
    refused 1 "cannot write absent/a.html" train "it's a.csv" --report absent/a.html
}

run_tests intervals_cover_their_level a_classifier_allows_for_several_classes derivatives_are_in_the_datas_units \
    folds_and_importance_are_reported the_page_has_the_command_that_repeats_the_run
