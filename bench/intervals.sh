#!/bin/sh
# How many held-out rows of public tables lie within the default fit's intervals. Usage: intervals.sh NNTRAIN FOLDER SCRATCH
set -eu
nntrain=$1 folder=$2 scratch=$3
printf '| Table | Test rows | 50%% | 80%% | 90%% | 95%% | Two standard errors at 90%% |\n|---|---|---|---|---|---|---|\n'

# The file, and its target's column. Every fifth row is held out.
for table in Concrete_Data.csv:9 airfoil_self_noise.dat:6 ENB2012_data.csv:9 yacht_hydrodynamics.data:7 kin8nm.txt:9 \
    Folds5x2_pp.csv:5 abalone.csv:9 winequality-red.csv:12 winequality-white.csv:12; do
    column=${table#*:}
    tr -d '\r' <"$folder/${table%:*}" | LC_ALL=C awk -F '[,; \t]+' -v c="$column" -v to="$scratch" '
        { sub(/^[ \t]+/, "") }
        $c ~ /^[-0-9.]/ { row = $1; for (i = 2; i <= c; i++) row = row "," $i; print row >(to (++n % 5 ? "/train.csv" : "/test.csv")) }'
    "$nntrain" train "$scratch/train.csv" --quiet -o "$scratch/model.nnt" >/dev/null
    rows=$(wc -l <"$scratch/test.csv")
    printf '| %s | %d |' "${table%.*}" "$rows"
    for level in 0.5 0.8 0.9 0.95; do
        "$nntrain" predict "$scratch/model.nnt" "$scratch/test.csv" --quiet --interval $level | sed 1d | paste -d, - "$scratch/test.csv" |
            LC_ALL=C awk -F, '{ hits += $2 <= $NF && $NF <= $3 } END { printf " %.1f |", 100 * hits / NR }'
    done

    # The margin is itself estimated, from four times as many rows.
    LC_ALL=C awk -v n="$rows" 'BEGIN { printf " %.1f |\n", 200 * sqrt(0.09 * 1.25 / n) }'
done
