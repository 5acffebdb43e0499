#!/bin/sh
# Imported nets against the real libfann, in both precisions. The program prints a name and a difference for each net.
. tests/harness.sh

need_peers() {
    [ -z "${RUNNER:-}${EXE:-}" ] || skip "libfann is only for the machine that builds" || return
    [ ! -e "$scratch/double" ] || return 0
    printf '#include <doublefann.h>\nint main(void) { fann_destroy(0); }\n' >probe.c
    ${CC:-cc} probe.c -ldoublefann -lm 2>/dev/null || skip_for_tool "libfann is absent" || return
    check "the float peer does not build" build_peer float -UNNTRAIN_DOUBLE &&
        check "the double peer does not build" build_peer double -DNNTRAIN_DOUBLE
}

build_peer() { ${CC:-cc} "$2" -I"$project" "$project/tests/fann/peer.c" -o "$scratch/$1" "-l$1fann" -lm -pthread; }

# agree FILE COUNT TOLERANCE
agree() {
    equal "$(lines "$1")" "$2"
    while read -r call difference; do between "$difference" 0 "$3"; done <"$1"
}

# FANN's stepwise corners are floats, which bounds the agreement in double.
nets_of_every_kind_and_activation_predict_as_in_fann() {
    need_peers || return
    "$scratch/float" >float
    "$scratch/double" >double
    grep -E '^(steep|cascade)' float >steep
    grep -vE '^(steep|cascade)' float >mild
    agree mild 97 1e-5
    agree steep 20 2e-4
    agree double 117 1e-6
}

# Two of these files are from before FANN 2.2, which reads them only with two more settings.
published_nets_predict_as_in_fann() {
    need_real_data && need_peers || return
    for net in xor_float robot_float scaling cascade_train net_2; do
        awk '/^cascade_min_/ { next } { print } /^cascade_max_(out|cand)_epochs=/ { sub(/max/, "min"); print }' \
            "$real_data/fann/nets/$net.net" >"$net"
        "$scratch/float" "$net" "$real_data/fann/nets/$net.net" >>float
        "$scratch/double" "$net" "$real_data/fann/nets/$net.net" >>double
    done
    agree float 5 2e-5
    agree double 5 1e-6
}

run_tests nets_of_every_kind_and_activation_predict_as_in_fann published_nets_predict_as_in_fann
