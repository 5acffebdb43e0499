#!/bin/sh
# Runs test programs and scripts, and adds up their closing counts. RUNNER, if set, starts each program.
passed=0 failed=0 skipped=0
work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
pattern='^[0-9]* passed, [0-9]* failed, [0-9]* skipped'

for suite in "$@"; do
    NNTRAIN_SCRATCH=$(mktemp -d "$work/scratch.XXXXXX")
    export NNTRAIN_SCRATCH
    start=$(date +%s)
    case $suite in
    *.sh) sh "$suite" ;;
    *) ${RUNNER:-} "$suite" ;;
    esac >"$work/log" 2>&1 </dev/null
    status=$?
    grep -v "$pattern" "$work/log"
    read -r p _ f _ s _ <<COUNTS
$(grep "$pattern" "$work/log" | tail -n 1)
COUNTS
    if [ -z "$p" ] || { [ "$status" -ne 0 ] && [ "$f" -eq 0 ]; }; then
        echo "FAIL $suite: ended with status $status"
        f=1
    fi
    echo "$suite: ${p:-0} ok, $f failing, ${s:-0} left out, in $(($(date +%s) - start)) s"
    passed=$((passed + ${p:-0})) failed=$((failed + f)) skipped=$((skipped + ${s:-0}))
done

echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ]
