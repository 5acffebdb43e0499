#!/bin/sh
# The flags and JSON keys that the command line has gained since release 1.0. It is run as 1.0/cli.sh is.
. tests/compat/1.0/harness.sh

groups_are_named() {
    json train table.csv --task regress --inputs a,b --target y --group code --not-missing -999 --algorithm lm \
        --epochs 2 --validation 0.3 -o new.nnt
    json info table.csv --group code --target y
    keys '' columns.4.role:group
    json eval new.nnt table.csv
    keys '' seen:48
}

series_have_a_step_and_rivals() {
    LC_ALL=C awk 'BEGIN { print "t,u,y"; for (r = 0; r < 120; r++) print 4 * r "," sin(r * r) "," r % 6 }' >steps.csv
    json train steps.csv --task regress --net narx --algorithm lm --hidden 1 --epochs 2 --one-step -o steps.nnt
    keys '' time_step:4 time_column:t season:6
    json eval steps.nnt steps.csv --one-step
    keys '' last_value_rmse:number last_season_rmse:0
    json forecast narx-float.nnt plant.csv --future plant.csv --steps 1
    keys '' labels.0:1 labels.1:2
}

columns_have_transforms() {
    LC_ALL=C awk 'BEGIN { print "k,x,y"; for (r = 1; r < 300; r++) print "k" r % 70 "," r "," r * r }' >laws.csv
    json train laws.csv --algorithm adam --epochs 1 --activation silu --embedding 2 --transform log \
        --transform-columns x,y -o laws.nnt
    json info laws.nnt
    keys '' columns.0.transform:embedding columns.2.transform:log nets.0.1.type:embedding nets.0.2.type:dense
    nntrain export laws.nnt --to json
    flatten
    keys '' version:2 input_units.0.above:0 input_units.0.least:1 nets.0.layers.1.operation:gather \
        nets.0.layers.1.sources.0.first:1 nets.0.layers.1.table.69.1:number
}

nets_have_gates() {
    json train plant.csv --task regress --inputs u --target y --net gru --hidden 2 --algorithm adam --epochs 1 -o gru.nnt
    json info gru.nnt
    keys '' nets.0.1.type:gru
    nntrain export gru.nnt --to json
    flatten
    keys '' nets.0.layers.3.operation:multiply nets.0.layers.3.sources.1.delay:1 operations.multiply:text
}

values_have_their_own_models() {
    LC_ALL=C awk 'BEGIN { print "k,x,y"; for (r = 0; r < 60; r++) print "k" r % 2 "," r "," r % 2 * sin(r) }' >each.csv
    json train each.csv --each k --algorithm lm --epochs 1 --tf32=no -o each.nnt
    json info each.nnt
    keys '' each:k submodels.1.value:k1 submodels.1.value_rows:30
    nntrain export each.nnt --submodel k1 -o k1.c
}

the_default_fit_has_its_options() {
    LC_ALL=C awk 'BEGIN { print "k,x,y"; for (r = 0; r < 60; r++) print r % 3 "," r "," (r < 20 ? "low" : "high") }' >two.csv
    json train two.csv --categorical k --effort normal --class-weight balanced --bins 4 --relevance yes --weight-decay 0.5 --epochs 2 \
        -o two.nnt
    keys '' choices:text train.auc:number
    nntrain export two.nnt --to json
    flatten
    keys '' features.0.of:value features.0.input:1 features.0.period:1 features.0.start:number features.0.gain:number \
        input_units.7.low:number input_units.7.high:number
}

training_takes_what_the_user_knows() {
    LC_ALL=C awk 'BEGIN { print "a,b,y,dy/da,dy/db"; for (r = 0; r < 80; r++) print r "," r % 7 "," 2 * r - r % 7 + sin(r) ",2,-1" }' >known.csv
    nntrain train known.csv --gradients 4:5 --increasing a --decreasing b --algorithm lm --epochs 3 -o known.nnt
    nntrain train known.csv --ignore 4:5 --loss quantile --quantile 0.9 --algorithm lm --epochs 3
    nntrain predict known.nnt known.csv --deviation
    equal "$(line out 1)" y,y_sd
    nntrain export known.nnt --interval 0.9 --deviation -o known.h
    has known.h known_interval
    has known.h known_deviation
}

plants_and_series_find_their_structure() {
    LC_ALL=C awk 'BEGIN { print "u,y"; for (t = 0; t < 200; t++) { print (u = sin(t * t)) "," y + 0; y = y / 2 + u } }' >lag.csv
    nntrain train lag.csv --net state-space --states 1 --difference 0 --algorithm lm -o lag.nnt
    json train lag.csv --net dynamic --effort quick -o lag.nnt
    keys '' warmup:number
    json linearize lag.nnt lag.csv
    keys '' A.0.0:number B.0.0:number C.0.0:number D.0.0:number gain.0.0:number inputs.0:u outputs.0:y \
        input.0:number output.0:number time_step:number
    nntrain train lag.csv --inputs none --net structural -o series.nnt
    nntrain forecast series.nnt lag.csv --steps 2 --interval 0.9 --deviation
    equal "$(line out 1)" y,y_low,y_high,y_sd
}

run_tests plants_and_series_find_their_structure training_takes_what_the_user_knows \
    the_default_fit_has_its_options values_have_their_own_models groups_are_named series_have_a_step_and_rivals columns_have_transforms nets_have_gates
