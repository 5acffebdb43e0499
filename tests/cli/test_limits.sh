#!/bin/sh
# Files past the limits of docs/limits.md are refused at once, by name, and those below them take little time.
# Most of the former never end, so only a limit can stop the reading.
. tests/harness.sh

# A sanitizer or an emulator reserves more addresses than any cap would allow, and takes its time.
if [ -z "${RUNNER:-}" ] && ! LC_ALL=C grep -q -e __asan_init -e __tsan_init "$program" && command -v timeout >/dev/null; then
    RUNNER=capped
fi

# shellcheck disable=SC3045 # dash, bash and ash have these two
capped() (
    ulimit -v 600000 && ulimit -t 5 && timeout 60 "$@"
)

# A pipe's last command may run in a shell of its own, which would lose the counts.
# refuses_stream PART COMMAND...: `train` refuses what the command writes.
refuses_stream() {
    part=$1
    shift
    call="$* | nntrain train -"
    "$@" 2>/dev/null | ${RUNNER:-} "$program" train - -o m.nnt >out 2>err
    equal $? 1
    has err "$part"
}

# endless HEAD WORDS: the head, as printf writes it, and then the words for ever with no line end.
endless() {
    # shellcheck disable=SC2059 # the head holds escapes
    printf "$1"
    awk -v words="$2" 'BEGIN { while (length(words) < 65536) words = words words; for (;;) printf "%s", words }'
}

columns_have_a_limit() {
    awk 'BEGIN { for (i = 0; i < 1000; i++) part = part ",,"; printf "a"; while (i--) printf "%s", part; print "b" }' >a.csv
    refused 1 "line 1 has more than the limit of 2000000 columns" info a.csv
    { volumes 20000 1 && cat a.csv; } >b.csv
    refused 1 "line 20002 has more than the limit of 2000000 columns" info b.csv
}

lines_and_cells_have_a_limit() {
    volumes 20000 1 >a.csv
    refuses_stream "line 20002 is longer than the limit of 64 MiB" endless "$(cat a.csv)\n1,2," x
    refuses_stream "line 2 is longer than the limit of 64 MiB, since a quote opens" endless 'a,b\n"' x
    endless 'a,b\n1,' x 2>/dev/null | ${RUNNER:-} "$program" info - >out 2>err
    has err "line 2 is longer than the limit of 64 MiB"
}

rows_must_start_within_a_limit() {
    refuses_stream "no row within the limit of 128 MiB" endless '' "# $(printf '%01000d' 0)\n"
}

declared_sizes_have_limits() {
    refuses_stream "2000001 columns, past the limit of 2000000" endless '5 2000000 1\n1 2\n' '1 1\n'
    refuses_stream "16777216 columns, past the limit of 2000000" endless '\0\0\10\3\0\0\0\1\0\0\20\0\0\0\20\0' x
    refuses_stream "3000000 columns, past the limit of 2000000" \
        endless "\223NUMPY\1\0\76\0{'descr': '|u1', 'fortran_order': True, 'shape': (9, 3000000)}" x
    refuses_stream "past the limit of 1048576" endless '\223NUMPY\2\0\377\377\377\177' x
}

categories_and_classes_have_limits() {
    generate 100001 1 shop,sales 'print "s" i, i % 7' >a.csv
    refused 1 "100001 categories, past the limit of 100000" train a.csv --inputs shop -o m.nnt
    generate 2049 1 x,code 'print uniform(), i' >b.csv
    refused 1 "more than 2048 classes" train b.csv --task classify --validation 0 -o m.nnt
}

nets_have_limits() {
    volumes 50 1 >a.csv
    refused 2 "a layer has 1 to 16777216" train a.csv --algorithm adam --hidden 16777217 -o m.nnt
    refused 2 "limit of 1073741824 weights" train a.csv --algorithm adam --hidden 65536,65536 -o m.nnt
    refused 2 "up to 256 layers" train a.csv --hidden "$(awk 'BEGIN { while (i++ < 256) printf "1,"; print 1 }')" -o m.nnt
    refused 2 "delays from 0 to 4096" train a.csv --net tdnn --input-delays 4097 -o m.nnt
    refused 2 "from 1 to 10000" train a.csv --members 10001 -o m.nnt
    printf 'FANN_FLO_2.1\nnum_layers=4097\nnetwork_type=0\nlayer_sizes=2 2\n' >a.net
    refused 1 "a net has 2 to 4096" info a.net
}

# Matching each name with every other would take a minute.
many_columns_are_matched_by_name_quickly() {
    generate 5 1 '' 'for (c = 1; c <= 40000; c++) printf "%s%s", (i > 1 ? c * i % 7 : "in_" c), (c < 40000 ? "," : "\n")' >a.csv
    sed '1s/in_/In /g' a.csv >b.csv
    nntrain train a.csv --algorithm adam --hidden 1 --epochs 1 --threads 1 -o m.nnt
    nntrain predict m.nnt a.csv
    mv out exact
    nntrain predict m.nnt b.csv
    same out exact
    equal "$(lines out)" 5
}

run_tests columns_have_a_limit lines_and_cells_have_a_limit rows_must_start_within_a_limit declared_sizes_have_limits \
    categories_and_classes_have_limits nets_have_limits many_columns_are_matched_by_name_quickly
