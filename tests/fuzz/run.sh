#!/bin/sh
# Runs fuzz targets, one after another: run.sh FOLDER SECONDS|brief TARGET...
#
# A timed run keeps its corpus in FOLDER, and goes on from it the next time. A brief one starts from the seeds alone.
# An input that fails is left there too; `FOLDER/fuzz_TARGET INPUT` tries it again.
set -u
folder=$1 length=$2
shift 2
export UBSAN_OPTIONS=print_stacktrace=1
failed=0

# The entropic schedule would spend three quarters of the time on its own counts.
for target; do
    program=$folder/fuzz_$target seeds=$folder/seeds/$target log=$folder/$target.log
    rm -rf "$seeds"
    mkdir -p "$seeds"
    if [ "$length" = brief ]; then
        corpus=$seeds limit=-runs=2000 seed=1
    else
        corpus=$folder/corpus/$target limit=-max_total_time=$length seed=0
        mkdir -p "$corpus"
    fi
    if "$program" --seeds "$seeds" >"$log" 2>&1 &&
        "$program" "$limit" -seed=$seed -timeout=60 -entropic=0 -reload=0 -print_final_stats=1 \
            -artifact_prefix="$folder/$target-" "$corpus" "$seeds" >"$log" 2>&1; then
        echo "$target: nothing found in $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") runs"
    else
        tail -n 60 "$log"
        echo "$target: FAILED; the log is $log"
        failed=1
    fi
done
exit $failed
