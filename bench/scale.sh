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

# numbers ROWS COLUMNS DIGITS [STEM]: a header, and then a block of up to 10,000 rows, again and again.
numbers() {
    block=$(($1 < 10000 ? $1 : 10000))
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

timed() {
    env time -o "$work/time" -f '%U %M' "$program" "$@" >"$work/out" 2>"$work/err" || { cat "$work/err" >&2 && exit 1; }
    awk '{ printf " %.2f s, %.0f MB |", $1, $2 / 1024 }' "$work/time"
}

# measure WHAT FILE_TO_PREDICT OPTIONS...
measure() {
    printf '| %s | %s MB |' "$1" $(($(wc -c <"$work/table") / 1000000))
    new=$work/$2
    shift 2
    timed info "$work/table" "$@"
    timed train "$work/table" "$@" -o "$work/model" --algorithm adam --hidden 10 --epochs 1 --threads 1
    timed predict "$work/model" "$new"
    echo
}

if [ $# = 0 ]; then set -- rows columns categories bytes; fi
echo '| Table | File | info | train, one epoch | predict |'
echo '|---|---|---|---|---|'
for case; do
    for size in 1 10; do
        case $case in
        rows)
            numbers $((size * 1000000)) 10 2 >"$work/table"
            measure "$((size * 1000000)) rows of 10 columns" table
            ;;
        columns) # the names are retyped for prediction, so that none matches exactly
            numbers 200 $((size * 10000)) 2 >"$work/table"
            sed '1s/sensor_/Sensor /g' "$work/table" >"$work/retyped"
            measure "200 rows of $((size * 10000)) columns" retyped
            ;;
        categories)
            categories 20000 $((size * 1000)) >"$work/table"
            measure "20000 rows with $((size * 1000)) categories" table --inputs shop,price
            ;;
        bytes)
            numbers $((size * 120000)) 100 15 >"$work/table"
            measure "$((size * 120000)) rows of 100 long numbers" table
            ;;
        *) echo "there is no case '$case'" >&2 && exit 2 ;;
        esac
    done
done
