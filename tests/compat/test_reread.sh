#!/bin/sh
# Checkpoints that release 1.0.0 made of files which are now read otherwise: with units, ratios, lists or other names.
. tests/harness.sh

a_checkpoint_resumes_with_the_columns_that_it_had() {
    for case in ratio:1 kg:2 usd:1 list:1 channels:2; do
        stem=$project/tests/compat/reread/${case%:*}
        nntrain train "$stem.csv" --algorithm lm --hidden 3 --epochs 5 --resume "$stem.nnc" --checkpoint next.nnc
        nntrain train "$stem.csv" --algorithm lm --hidden 3 --epochs 7 --resume next.nnc -o m.nnt
        nntrain info m.nnt
        equal "$(grep -c '^[0-9].*  input  ' out)" "${case#*:}"
        sed '$s/,[0-9.]*$/,7/' "$stem.csv" >other.csv
        refused 1 "another run" train other.csv --algorithm lm --hidden 3 --resume "$stem.nnc"
        rm next.nnc
    done
}

its_inputs_may_be_named() {
    stem=$project/tests/compat/reread/kg
    nntrain train "$stem.csv" --inputs x,c --algorithm lm --hidden 3 --epochs 5 --resume "$stem.nnc"
    has out "all 5 epochs were run"
    refused 1 "another run" train "$stem.csv" --inputs x --algorithm lm --hidden 3 --resume "$stem.nnc"
}

# The first 50 rows trained, and the others validated from a file of their own.
its_validation_file_is_taken_in_the_same_way() {
    for case in kg:1 channels:2; do
        stem=$project/tests/compat/reread/${case%:*}
        head=${case#*:}
        sed "$((head + 50))q" "$stem.csv" >a.csv
        sed "$((head + 1)),$((head + 50))d" "$stem.csv" >v.csv
        sed '$s/,[0-9.]*$/,7/' v.csv >other.csv
        nntrain train a.csv --validation v.csv --algorithm lm --hidden 3 --epochs 5 --resume "$stem-validated.nnc"
        has out "all 5 epochs were run"
        refused 1 "another run" train a.csv --validation other.csv --algorithm lm --hidden 3 --resume "$stem-validated.nnc"
    done
}

run_tests a_checkpoint_resumes_with_the_columns_that_it_had its_inputs_may_be_named \
    its_validation_file_is_taken_in_the_same_way
