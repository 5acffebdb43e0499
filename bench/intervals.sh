#!/bin/sh
# How many held-out rows of public tables lie within the default fit's intervals. Usage: intervals.sh NNTRAIN FOLDER SCRATCH
set -eu
nntrain=$1 folder=$2 scratch=$3
printf 'table\tcoverage\tTable\n'

# The name, the file, and its target's column.
set -- Yacht:yacht_hydrodynamics.data:7
[ -n "${BENCH_QUICK:-}" ] || set -- "$@" Concrete:Concrete_Data.csv:9 Airfoil:airfoil_self_noise.dat:6 Energy:ENB2012_data.csv:9 \
    kin8nm:kin8nm.txt:9 'Power plant:Folds5x2_pp.csv:5' Abalone:abalone.csv:9 'Red wine:winequality-red.csv:12' \
    'White wine:winequality-white.csv:12'

# Every fifth row is held out.
for entry; do
    table=${entry#*:}
    column=${table#*:}
    tr -d '\r' <"$folder/${table%:*}" | LC_ALL=C awk -F '[,; \t]+' -v c="$column" -v to="$scratch" '
        { sub(/^[ \t]+/, "") }
        $c ~ /^[-0-9.]/ { row = $1; for (i = 2; i <= c; i++) row = row "," $i; print row >(to (++n % 5 ? "/train.csv" : "/test.csv")) }'
    "$nntrain" train "$scratch/train.csv" --quiet -o "$scratch/model.nnt" >/dev/null
    rows=$(wc -l <"$scratch/test.csv")
    printf 'row\t%s\nfigures\tTest rows\t\t%d\n' "${entry%%:*}" "$rows"
    for level in 50 80 90 95; do
        "$nntrain" predict "$scratch/model.nnt" "$scratch/test.csv" --quiet --interval 0.$level | sed 1d | paste -d, - "$scratch/test.csv" |
            LC_ALL=C awk -F, -v level=$level '{ hits += $2 <= $NF && $NF <= $3 }
                END { printf "figures\tAsked %d%%\t%%\t%f\n", level, 100 * hits / NR }'
    done

    # The margin is itself estimated, from four times as many rows.
    LC_ALL=C awk -v n="$rows" 'BEGIN { printf "figures\tTwo standard errors at 90%%\t%%\t%f\n", 200 * sqrt(0.09 * 1.25 / n) }'
done
