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

run_tests groups_are_named series_have_a_step_and_rivals
