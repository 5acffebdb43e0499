# shellcheck shell=sh
# The tools of the test scripts: checks, counts, generated data and a way to call the command line.
#
# A script is run from the project's root and sources this file. Each test then starts in an empty folder.
set -u
project=$PWD
real_data=${NNTRAIN_DATA:-../shared/data}
program=${BUILD:-build}/nntrain${EXE:-}
case $real_data in /*) ;; *) real_data=$project/$real_data ;; esac
case $program in /*) ;; *) program=$project/$program ;; esac
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
passed=0 failed=0 skipped=0

# Some awks would write decimal commas, or refuse stray bytes.
awk() { LC_ALL=C command awk "$@"; }

# ---- Tests ----

# Runs the named tests. One that checks nothing fails. TEST=word runs those with it in their name.
run_tests() {
    for current; do
        case $current in *"${TEST:-}"*) ;; *) continue ;; esac
        checks=0 failures=0 skip_reason='' call=''
        mkdir "$scratch/$current" && cd "$scratch/$current" || exit 1
        "$current"
        if [ "$checks" -eq 0 ] && [ -z "$skip_reason" ]; then complain "the test checks nothing"; fi
        if [ "$failures" -ne 0 ]; then
            failed=$((failed + 1))
        elif [ -n "$skip_reason" ]; then
            echo "SKIP $current: $skip_reason"
            skipped=$((skipped + 1))
        else
            passed=$((passed + 1))
        fi
    done
    cd "$project" || exit 1
    echo "$passed passed, $failed failed, $skipped skipped"
    [ "$failed" -eq 0 ]
}

complain() {
    failures=$((failures + 1))
    printf 'FAIL %s: %s\n' "$current" "$1${call:+ (after: $call)}"
}

# These three return false, for `skip WHY || return`. A missing tool is a failure where CI is set.
skip() { skip_reason=$1 && false; }

skip_for_tool() {
    if [ -n "${CI:-}" ]; then complain "$1"; fi
    skip "$1"
}

need_real_data() {
    [ -d "$real_data/tables" ] || skip "the real data sets are absent; NNTRAIN_DATA names their folder"
}

# ---- Checks ----

# check WHAT COMMAND...: the command succeeds.
check() {
    checks=$((checks + 1)) what=$1
    shift
    "$@" || complain "$what"
}

not() { ! "$@"; }
contains() { LC_ALL=C grep -qF -e "$2" "$1"; }
has() { check "$1 lacks '$2': $(head -n 30 "$1")" contains "$1" "$2"; }
lacks() { check "$1 has '$2'" not contains "$1" "$2"; }
equal() { check "'$1' is not '$2'" test "$1" = "$2"; }
same() { check "$1 and $2 differ" cmp -s "$1" "$2"; }
differ() { check "$1 and $2 are the same" not cmp -s "$1" "$2"; }
empty() { check "$1 is not empty: $(head -n 5 "$1")" test ! -s "$1"; }
absent() { check "$1 exists" test ! -e "$1"; }

# between VALUE LOW HIGH
between() {
    check "'$1' is not between $2 and $3" awk -v x="$1" -v low="$2" -v high="$3" \
        'BEGIN { exit !(x ~ /^-?[0-9]/ && x + 0 >= low + 0 && x + 0 <= high + 0) }'
}

# near VALUE WANTED: to four digits.
near() {
    check "'$1' is not near '$2'" awk -v x="$1" -v y="$2" \
        'BEGIN { exit !(x ~ /^-?[0-9]/ && y ~ /^-?[0-9]/ && (x - y) ^ 2 <= 1e-8 * y ^ 2) }'
}

lines() { awk 'END { print NR }' "$1"; }
line() { sed -n "$2p" "$1"; }

# ---- The command line ----

# exits STATUS ARGUMENTS...: calls it, and leaves what it wrote in the files `out` and `err`.
exits() {
    wanted=$1
    shift
    call="nntrain $*"
    ${RUNNER:-} "$program" "$@" >out 2>err
    status=$?
    check "the status is $status, not $wanted: $(head -n 30 err)" test "$status" -eq "$wanted"
}

nntrain() { exits 0 "$@"; }

# refused STATUS PART ARGUMENTS...: it fails with a message that contains PART, and gives no result.
refused() {
    wanted=$1 part=$2
    shift 2
    exits "$wanted" "$@"
    has err "$part"
    empty out
}

# Trains for a moment, where the model's quality does not matter.
train_briefly() { nntrain train --algorithm adam --hidden 4 --epochs 5 "$@"; }

# Checks that `out` is one JSON object, and lays it out for `value PATH`, as in `value test.targets.0.rmse`.
parse_json() { check "the output is not JSON: $(head -n 30 out)" flatten_json; }
flatten_json() { awk -f "$project/tests/support/json.awk" out >flat; }
value() { awk -v path="$1" 'index($0, path " ") == 1 { print substr($0, length(path) + 2) }' flat; }

# ---- Data ----

# generate ROWS SEED HEADER STATEMENTS: a table, whose rows the awk statements print from i and uniform().
generate() {
    if [ -n "$3" ]; then printf '%s\n' "$3"; fi
    awk -v rows="$1" -v state="$2" "
        function uniform() { state = (state * 48271) % 2147483647; return state / 2147483647 }
        BEGIN { OFS = \",\"; uniform(); for (i = 1; i <= rows; i++) { $4 } }"
}

# Both take ROWS and SEED. The volume's deviation is about 30; the fruit lie in three separate clusters.
volumes() {
    generate "$1" "$2" width,height,volume 'w = 1 + 4 * uniform(); h = 10 + 20 * uniform(); print w, h, w * h + 100'
}

fruit() {
    generate "$1" "$2" size,sweetness,fruit 'k = i % 3; split("apple lemon plum", names, " ")
        print 3 * k + uniform(), 5 * (k == 1) + uniform(), names[k + 1]'
}
