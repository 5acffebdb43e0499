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

run_tests a_checkpoint_resumes_with_the_columns_that_it_had
