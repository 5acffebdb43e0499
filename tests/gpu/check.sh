#!/bin/sh
# `make gpu-check`: the suites on every device, and then the benchmarks on every GPU. It needs no network and no data.
# The results also go to gpu-check.md in the build folder. PARTS chooses among the benchmarks of bench/gpu/training.c.
set -u
build=${BUILD:-build}
results=$build/gpu-check.md
logs=$build/gpu-check
rm -rf "$logs" && mkdir -p "$logs" || exit 1
"$build/bench/gpu-training" >"$logs/devices"
if [ ! -s "$logs/devices" ]; then echo "there is no CUDA or OpenCL device" >&2 && exit 1; fi

# suite NAME COMMAND...: writes a row of the table.
suite() {
    name=$1 log=$logs/$(echo "$1" | tr -c 'a-z0-9\n' -)
    shift
    if "$@" >"$log.log" 2>&1 </dev/null; then verdict=ok; else verdict="FAILED: see $log.log"; fi
    echo "| $name | $(grep '^[0-9]* passed' "$log.log") | $verdict |" >"$log.row"
}

sanitized() {
    suite "$NNTRAIN_DEVICES, compute-sanitizer $1" env NNTRAIN_TINY=1 NNTRAIN_CAPS=0 timeout 100 compute-sanitizer --tool "$1" \
        --error-exitcode 1 "$build/gpu/float/test_operations"
}

# A device's suites run side by side, since most of their time is the host's.
# A CPU behind OpenCL takes minutes to compile for each cap on the work-group, so it gets none.
while read -r NNTRAIN_DEVICES kind; do
    if [ "$kind" = gpu ]; then NNTRAIN_CAPS='0 1 64 256'; else NNTRAIN_CAPS=0; fi
    export NNTRAIN_DEVICES NNTRAIN_CAPS
    for precision in float double; do
        for name in operations training population; do
            suite "$NNTRAIN_DEVICES, $name, $precision" "$build/gpu/$precision/test_$name" &
        done
    done
    if [ "${NNTRAIN_DEVICES%:*}" = cuda ] && command -v compute-sanitizer >/dev/null; then
        for tool in memcheck racecheck initcheck; do sanitized $tool & done
    fi
    wait
done <"$logs/devices"
{ printf '# Devices\n\n| Suite | Tests | Result |\n|---|---|---|\n' && cat "$logs"/*.row; } | tee "$results"

: >"$logs/peer"
if grep -q '^cuda' "$logs/devices"; then
    ${PYTHON:-python3} bench/gpu/peer.py >"$logs/peer" 2>"$logs/peer.log" || echo "PyTorch did not run: see $logs/peer.log"
fi

# The CPU and the map are timed once, beside the first GPU. A CPU behind OpenCL would take hours.
parts=${PARTS:-population best lm ekf descent map}
while read -r id kind; do
    if [ "$kind" != gpu ]; then continue; fi
    # shellcheck disable=SC2086 # the parts are words
    { "$build/bench/gpu-training" "$id" "$logs/peer" $parts && "$build/bench/gpu-online" "$id"; } </dev/null || echo "FAILED on $id"
    parts="population lm"
done <"$logs/devices" | tee -a "$results"
! grep -q FAILED "$results"
