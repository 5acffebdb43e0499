#!/bin/sh
# Runs a command on one of this process's cores. Threads on several would lose some of gcov's counts, from which it
# works out the others, and atomic counts take many times as long.
if core=$(taskset -cp $$ 2>/dev/null); then exec taskset -c "${core##*[ ,-]}" "$@"; fi
exec "$@"
