#!/bin/sh
# Runs test programs and scripts, and adds up their closing counts. RUNNER, if set, starts each program, and so many as
# JOBS run at once, by default one for each core. Those that start MPI come last and alone: beside a busy process, each message waits for a time slice.
work=$(mktemp -d) || exit 1
workers=''
trap 'rm -rf "$work"' EXIT
# shellcheck disable=SC2086 # a list
trap '[ -z "$workers" ] || kill $workers; exit 130' INT TERM
pattern='^[0-9]* passed, [0-9]* failed, [0-9]* skipped'
: >"$work/counts"

# run SUITE FOLDER
run() {
    mkdir "$2/scratch"
    start=$(date +%s)
    case $1 in
    *.sh) NNTRAIN_SCRATCH=$2/scratch sh "$1" ;;
    *) NNTRAIN_SCRATCH=$2/scratch ${RUNNER:-} "$1" ;;
    esac >"$2/log" 2>&1 </dev/null
    status=$?
    grep -v "$pattern" "$2/log"
    read -r p _ f _ s _ <<COUNTS
$(grep "$pattern" "$2/log" | tail -n 1)
COUNTS
    if [ -z "$p" ] || { [ "$status" -ne 0 ] && [ "$f" -eq 0 ]; }; then
        echo "FAIL $1: ended with status $status"
        f=1
    fi
    echo "$1: ${p:-0} ok, $f failing, ${s:-0} left out, in $(($(date +%s) - start)) s"
    echo "${p:-0} $f ${s:-0}" >>"$work/counts"
}

# run_unclaimed shared|alone SUITE...: whoever makes a suite's folder runs it.
run_unclaimed() {
    manner=$1 index=0
    shift
    for suite; do
        index=$((index + 1))
        case $manner:$suite in shared:tests/mpi/* | shared:tests/gpu/test_cli.sh) continue ;; esac
        if mkdir "$work/$index" 2>/dev/null; then run "$suite" "$work/$index"; fi
    done
}

left=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
while [ $((left -= 1)) -gt 0 ]; do
    run_unclaimed shared "$@" &
    workers="$workers $!"
done
run_unclaimed shared "$@"
wait
workers=''
run_unclaimed alone "$@"

awk -v suites=$# '{ p += $1; f += $2; s += $3 }
    END { f += suites - NR; printf "%d passed, %d failed, %d skipped\n", p, f, s; exit f > 0 }' "$work/counts"
