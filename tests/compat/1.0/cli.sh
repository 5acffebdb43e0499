#!/bin/sh
# Every command, flag and JSON key of the command line, as this release has them. Run it from the project's root.
#
# Its arguments are the words that start the program. With ON_RANKS=1 they start two ranks of a build that has an OpenCL
# device, and only what needs those is tried.
# shellcheck disable=SC2086 # lists of words
. tests/compat/1.0/harness.sh

errors='rmse:number mae:number r2:number baseline_rmse:number baseline_mae:number'
table='table.csv --task regress --inputs a,b --target y,z'
fruit='fruit.csv --task classify --inputs size,colour --target fruit --missing unknown'
plant='plant.csv --task regress --inputs u --target y --sequence record'
brief='--hidden 2 --epochs 2'

regression_score() { keys "$1" rows:number skipped:0 $errors targets.1.name:z targets.1.count:number && keys "$1targets.0." $errors; }

class_score() {
    keys "$1" rows:number skipped:number accuracy:number baseline_accuracy:number cross_entropy:number unknown:0 \
        'recall.2:[.0-9]+|null' confusion.2.2:number
}

description() {
    keys '' task:regress net:text longest_delay:0 inputs:2 outputs:2 weights:number members:1 bank:false \
        calibration_rows:number algorithm:lm 'settings:.*algorithm=lm.*' search:null effective_weights:null rows:48 \
        skipped:0 epochs:number best_epoch:number resets:0 stop:text stop_reason:text
    regression_score train.
    regression_score validation.
}

help_and_statuses() {
    nntrain --version && has out '^nntrain [0-9]+\.[0-9]+\.[0-9]+'
    for words in --help -h help 'help train' 'train --help' 'predict -h'; do nntrain $words && has out nntrain; done
    exits 2 no-such-command
    exits 2 train table.csv --no-such-flag
    exits 1 info absent.csv
    has err absent.csv
    json devices --quiet
    has out '"devices": *\['
    # Which advice is given may change, so notes.N and warnings.N need not exist.
    has out '"notes": *\['
    has out '"warnings": *\['
}

train_reports() {
    json train $table --algorithm lm $brief --members 1 --decay 0 --validation 0.25 --test table.csv --test-rows 1:10 \
        --folds 2 --importance --output new.nnt --log log.csv --report page.html --device cpu --threads 1 --isa portable -q
    description
    regression_score test.
    regression_score folds.scores.1.
    keys '' model:new.nnt records:1 device:cpu isa:portable threads:1 ranks:1 seconds:number test.rows:10 \
        folds.count:2 folds.in_time:false 'importance.1.name:a|b' importance.1.share:number
    for figures in folds.mean. folds.deviation.; do keys $figures rmse:number mae:number r2:number; done
    has log.csv '^round,epoch,train_loss,validation_loss,rate,seconds'
    has page.html '<html'
    json train $fruit $brief --members 2 --folds 2 --split rotate
    class_score train.
    keys '' task:classify 'classes.2:apple|lemon|plum' members:2 model:null \
        folds.mean.accuracy:number folds.mean.cross_entropy:number
    json train $plant --algorithm lm --net narx $brief --input-delays 0:1 --output-delays 1:2 --linear-link yes \
        --noise-decay 1 --warmup 3 --one-step --folds 2
    keys '' longest_delay:2 records:2 train.rmse_one_step:number folds.in_time:true folds.mean.rmse_one_step:number
}

# settles OPTIONS...: they come back in the settings.
settles() {
    json train $table --epochs 2 "$@"
    while [ $# -gt 0 ]; do
        keys '' "settings:(.* )?${1#--}=$2( .*)?"
        shift 2
    done
}

train_takes_its_settings() {
    settles --algorithm sgd --net cascade --hidden 2,2 --activation softplus --output-activation linear --bias yes,no \
        --init uniform --init-range -1,1 --density 0.75 --batch 8 --rate 0.015625 --momentum 0.5 --schedule exponential \
        --decay 0.125 --loss huber --huber 2 --scale range --seed 7 --split last --patience 5 --keep best --goal 0.5 \
        --time-limit 1000
    settles --algorithm lm --damping 2 --damping-up 4 --damping-down 0.5 --damping-max 100000 --min-gradient 0.0078125
    settles --algorithm ekf --p0 2 --r 3 --q 0.5 --q-end 0.25 --decouple 64 --streams 2
    settles --algorithm adam --net elman --window 4
    json train $table --algorithm lm --decay=auto --bank --members 1 $brief --spread auto
    keys '' bank:true members:1 effective_weights:number
    json train table.csv --task regress --inputs a,b --target y,z --from mlp-float.nnt --epochs 1
    keys '' weights:17
}

data_are_read_as_asked() {
    printf 'a title\n2020-01-01;1,5;red;1;4;2\n2020-01-02;-9;blue;2;9;3\n2020-01-04;2,5;red;1;5;7\n' >odd.csv
    json info odd.csv --skip 1 --header no --separator semicolon --decimal , --missing -9 --weight 4 --ignore 5 \
        --task regress --rows 1:3
    keys '' kind:data format:text task:regress rows:3 records:1 dated:1 date_gaps:number input_columns:2 target_columns:1
    keys columns. 0.kind:date 1.name:text 1.role:input 1.kind:=number 1.missing:1 1.min:1.5 1.max:2.5 1.mean:2 \
        2.kind:category '2.categories.1:red|blue' 3.role:weight 4.role:ignored 5.role:target
    cut -d , -f 1,2 table.csv >x.csv
    cut -d , -f 3 table.csv >y.csv
    sed '2,$s/,/.5,/' x.csv >other.csv
    json train x.csv --labels y.csv --validation other.csv --validation-labels y.csv --test x.csv --test-labels y.csv \
        --task regress --algorithm rprop $brief
    keys '' train.rows:48 validation.rows:48 test.rows:48
    json train table.csv $table --algorithm batch $brief
    keys '' rows:96 records:2
}

stored_models_are_used() {
    json info mlp-double.nnt
    description
    keys '' kind:model columns.3.name:z
    keys nets.0.1. units:3 activation:text bias:true sources.0:0 delays.0:0
    json eval mlp-float.nnt table.csv --importance --report scores.html --device auto
    regression_score ''
    keys '' task:regress records:1 importance.0.share:number
    json eval classifier-float.nnt fruit.csv
    class_score ''
    keys '' classes.0:text
    nntrain predict mlp-float.nnt - <table.csv
    has_lines out 49
    has out '^[0-9.]+,[0-9.]+$'
    nntrain predict mlp-float.nnt table.csv --rows 2:4 -o some.csv
    has_lines some.csv 4
    json predict mlp-float.nnt table.csv --interval 0.8 --calibrate table.csv --derivatives
    keys '' columns.0:y columns.9:text predictions.47.9:number
    json predict classifier-double.nnt fruit.csv
    keys '' 'predictions.0.0:apple|lemon|plum' predictions.0.3:number
    json eval narx-float.nnt plant.csv --warmup 4 --one-step
    keys '' records:2 rmse_one_step:number targets.0.count:40
    nntrain forecast narx-float.nnt plant.csv --future plant.csv --steps 3
    has_lines out 7
    printf 'day,y\n2020-01-01,90\n2020-01-02,110\n2020-01-03,95\n2020-01-04,120\n' >days.csv
    json forecast series-float.nnt days.csv --steps 2
    keys '' columns.0:y predictions.1.0:number dates.1:2020-01-06
}

checkpoints_are_written_and_resumed() {
    json train $table --hidden 1 --members 4 --epochs 3 --resume search-double.nnc --checkpoint next.nnc --checkpoint-every 0
    json train $table --hidden 1 --members 4 --epochs 3 --resume next.nnc
    keys '' members:4 search:text
    exits 1 train $table --hidden 2 --resume next.nnc
}

# Each was written after three epochs, on a file that later releases read, split or refuse in another way.
checkpoints_outlive_the_reading_of_their_files() {
    cp -R "$here/reread/." .
    while read -r name options; do
        json train "$name.csv" $options --epochs 6 --resume "$name.nnc" </dev/null
        keys '' train.rows:number 'epochs:[4-6]'
    done <runs.txt
}

models_are_exported() {
    nntrain export mlp-float.nnt --to c --name plane --float
    has out plane_predict
    nntrain export classifier-float.nnt -o fruit.h
    nntrain export narx-double.nnt -o tank.c
    nntrain export mlp-float.nnt --to bytes -o packed.h
    cp "$here/exported.inc" main.c
    ${CC:-cc} main.c tank.c -lm -o "main${EXE:-}" || fail "the exported C does not build"
    ${RUNNER:-} "./main${EXE:-}" || fail "the exported C gives other answers"
    nntrain export mlp-float.nnt --to onnx -o plane.onnx
    has plane.onnx plane
    nntrain export fann.net --to nnt -o imported.nnt
    nntrain info imported.nnt
    nntrain export bank-float.nnt --to json --name bank
    flatten
    keys '' format:nntrain version:number name:bank task:classify longest_delay:0 formula.0:text activations.tanh:text \
        inputs.0.name:a inputs.0.kind:=number inputs.0.min:number inputs.0.max:number targets.0.kind:category \
        targets.0.categories.2:30 targets.0.codes.2:30 nets.2.first_output:2 nets.0.layers.0.units:2
    for units in input_units.1. output_units.2.; do keys $units offset:number scale:number mean:number; done
    keys nets.0.layers.1. units:1 activation:text sources.0.layer:0 sources.0.delay:0 weights.0.1:number biases.0:number
}

ranks_and_devices_report() {
    json devices
    keys devices.0. id:opencl:0 name:text platform:text gpu:flag double:flag units:number memory:number
    json train $table --algorithm lm $brief --spread rows --device opencl:0 --device-memory 200
    keys '' ranks:2 spread:rows seconds_computing:number seconds_communicating:number restores:number device:opencl:0 \
        device_name:text 'device_note:.*'
    keys device_seconds. forward:number backward:number update:number fused:number transfer:number
    json train $table --algorithm sgd --batch 1 $brief --members 2 --spread nets --device opencl --tune --work-items 1
    keys '' spread:nets
}

tests='help_and_statuses train_reports train_takes_its_settings data_are_read_as_asked stored_models_are_used
    checkpoints_are_written_and_resumed checkpoints_outlive_the_reading_of_their_files models_are_exported'
[ -z "${ON_RANKS:-}" ] || tests=ranks_and_devices_report
run_tests $tests
