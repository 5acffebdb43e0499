#!/bin/sh
# Processor time and peak memory of the command line, on tables of a usual size and of ten times that.
# Usage: scale.sh PROGRAM FOLDER [CASE...]. It needs GNU time, 3 GB of disk and 4 GB of memory.
set -eu
program=$1
work=$(mktemp -d "$2/scale.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
shift 2
export LC_ALL=C

# numbers ROWS COLUMNS DIGITS [STEM]: a header, and then a block of up to 2000 rows, again and again.
numbers() {
    block=$(($1 < 2000 ? $1 : 2000))
    awk -v columns="$2" -v stem="${4:-sensor_}" \
        'BEGIN { for (c = 1; c <= columns; c++) printf "%s%d%s", stem, c, c < columns ? "," : "\n" }'
    awk -v rows="$block" -v columns="$2" -v form="%.$3f%s" 'BEGIN { srand(1)
        while (rows--) for (c = 1; c <= columns; c++) printf form, 100 * rand(), c < columns ? "," : "\n" }' >"$work/block"
    for _ in $(seq $(($1 / block))); do cat "$work/block"; done
}

# categories ROWS COUNT
categories() {
    awk -v rows="$1" -v count="$2" 'BEGIN { srand(1); print "shop,price,sales"
        while (rows--) printf "shop-%d,%.2f,%.1f\n", rows % count, rand(), rand() }'
}

# timed COMMAND ARGUMENTS...: the times of two runs, and the peak memory.
timed() {
    : >"$work/time"
    for _ in 1 2; do
        env time -a -o "$work/time" -f '%U %M' "$program" "$@" >"$work/out" 2>"$work/err" || { cat "$work/err" >&2 && exit 1; }
    done
    awk -v name="\`$1\`" '{ seconds = seconds "\t" $1; peak = $2 > peak ? $2 : peak }
        END { printf "figures\t%s\ts%s\nfigures\t%s memory\tMB\t%.0f\n", name, seconds, name, peak / 1024 }' "$work/time"
}

# measure WHAT FILE_TO_PREDICT OPTIONS...
measure() {
    printf 'row\t%s\nfigures\tFile\tMB\t%de-6\n' "$1" "$(wc -c <"$work/table")"
    new=$work/$2
    shift 2
    timed info "$work/table" "$@"
    timed train "$work/table" "$@" -o "$work/model" --algorithm adam --hidden 10 --epochs 1 --threads 1
    timed predict "$work/model" "$new"
}

if [ $# = 0 ]; then set -- rows columns categories bytes; fi
if [ -n "${BENCH_QUICK:-}" ]; then sizes=1; else sizes='10 100'; fi
printf 'table\tcosts\tTable\n'
for case; do
    for size in $sizes; do
        case $case in
        rows)
            numbers $((size * 100000)) 10 2 >"$work/table"
            measure "$((size * 100000)) rows of 10 columns" table
            ;;
        columns) # the names are retyped for prediction, so that none matches exactly
            numbers 200 $((size * 1000)) 2 >"$work/table"
            sed '1s/sensor_/Sensor /g' "$work/table" >"$work/retyped"
            measure "200 rows of $((size * 1000)) columns" retyped
            ;;
        categories)
            categories 20000 $((size * 100)) >"$work/table"
            measure "20000 rows with $((size * 100)) categories" table --inputs shop,price
            ;;
        bytes)
            numbers $((size * 12000)) 100 15 >"$work/table"
            measure "$((size * 12000)) rows of 100 long numbers" table
            ;;
        *) echo "there is no case '$case'" >&2 && exit 2 ;;
        esac
    done
done
