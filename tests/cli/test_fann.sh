#!/bin/sh
# FANN's nets and --from on the command line.
. tests/harness.sh

# It gives sin(x1 / 2 + x2), and rows.csv has that plus a tenth.
sine_net() {
    cat >sine.net <<NET
FANN_FLO_2.1
num_layers=3
connection_rate=1.000000
network_type=0
layer_sizes=3 2 2
scale_included=0
neurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0) (0, 0, 0) (0, 0, 0) (3, 14, 0.5) (0, 0, 0) \
(2, 0, 1) (0, 0, 0)
connections (connected_to_neuron, weight)=(0, 1) (1, 2) (2, 0) (3, 1) (4, 0)
NET
    generate 100 1 a,b,c 'a = uniform(); b = 3 * uniform(); print a, b, sin(a / 2 + b) + 0.1' >rows.csv
}

an_imported_net_is_shown_and_scored_with_no_invented_figures() {
    sine_net
    nntrain info sine.net
    has out "2-1-1, sine hidden units, linear output; 5 weights"
    has out "imported from FANN"
    lacks out epoch
    nntrain export sine.net --to nnt -o sine.nnt
    for model in sine.net sine.nnt; do
        nntrain eval $model rows.csv --json
        parse_json
        near "$(value rmse)" 0.1
        equal "$(value baseline_rmse)" null
        empty err
    done
}

training_goes_on_from_it_and_records_the_rows() {
    sine_net
    nntrain train rows.csv --from sine.net -o more.nnt
    nntrain info more.nnt --json
    parse_json
    equal "$(value nets.0.1.activation)" sine
    between "$(value train.rmse)" 0 1e-4
    lacks flat validation.rmse
    between "$(value columns.1.max)" 2.5 3
    generate 100 2 '' 'a = 10 + uniform(); b = uniform(); print a, b, sin(a / 2 + b)' >far.csv
    nntrain train far.csv --from more.nnt -o most.nnt
    nntrain predict most.nnt far.csv
    empty err
}

a_committee_never_ends_worse_than_it_started() {
    for seed in 1 2 3 4 5 6; do
        generate 40 $seed '' 'a = uniform(); print a, sin(6 * a) + uniform()' >learn.csv
        generate 40 1$seed '' 'a = uniform(); print a, sin(6 * a) + uniform()' >check.csv
        nntrain train learn.csv --algorithm lm --hidden 9 --members 6 --validation check.csv -o first.nnt --json
        parse_json
        before=$(value validation.rmse)
        nntrain train learn.csv --from first.nnt --algorithm lm --epochs 30 --validation check.csv --json
        parse_json
        between "$(value validation.rmse)" 0 "$before"
    done
}

run_tests an_imported_net_is_shown_and_scored_with_no_invented_figures training_goes_on_from_it_and_records_the_rows \
    a_committee_never_ends_worse_than_it_started
