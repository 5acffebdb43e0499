#!/bin/sh
# The export command, and what it writes: compiled and run, or read by Python's packages.
. tests/harness.sh
python=${PYTHON:-python3}
tools=$project/tests/export
cases=$(dirname "$program")/export/cases${EXE:-}
strict='-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wdouble-promotion -Werror'

need_tools() {
    for tool; do command -v "$tool" >/dev/null || skip_for_tool "$tool is missing" || return; done
}

need_modules() { "$python" -c "import $1" 2>/dev/null || skip_for_tool "$python lacks $1; PYTHON names another"; }

# succeeds COMMAND...: and shows what it said if it does not, or if NNTRAIN_VERBOSE is set.
succeeds() {
    "$@" >log 2>&1
    status=$? call=''
    check "$1 failed: $(grep FAIL log || tail -n 30 log)" test $status -eq 0
    if [ -n "${NNTRAIN_VERBOSE:-}" ]; then cat log; fi
}

# shellcheck disable=SC2086 # a list of flags
compiles() { succeeds "$@" $strict; }

# Makes the cases here, and exports each as C, ONNX and JSON. models.h includes all of the C, and floats.h the floats.
export_cases() {
    ${RUNNER:-} "$cases" "$@" >list
    equal $? 0
    while read -r name _ model; do
        for file in "$name.h" "$name.onnx" "$name.json"; do nntrain export "$model" -o "$file"; done
        for file in "${name}_f.h" "${name}_f.onnx"; do nntrain export "$model" --float -o "$file"; done
        printf '#include "%s.h"\n' "$name" "${name}_f" >>models.h
        printf '#include "%s_f.h"\n' "$name" >>floats.h
    done <list
    awk 'BEGIN { printf "#define MODELS" } { printf " %s(%s)", toupper($2), $1 } END { print "" }' list >>models.h
}

# Goes to the folder of the cases, which the tests share.
enter_cases() {
    if [ -d "$scratch/cases" ]; then cd "$scratch/cases" && return; fi
    mkdir "$scratch/cases" && cd "$scratch/cases" && export_cases
    between "$(lines list)" 34 100
}

run_driver() {
    compiles cc -std=c99 -I. "$tools/driver.c" -o driver -lm
    succeeds ./driver
}

# shellcheck disable=SC2046 # a list of names
run_python() { succeeds "$python" -B "$tools/$1" $(cut -d ' ' -f 1 list); }

c_matches_the_library_and_finite_differences() {
    enter_cases
    run_driver
}

c_compiles_without_warnings_as_c_and_cxx() {
    need_tools gcc g++ clang clang++ || return
    enter_cases
    echo '#include "models.h"' | tee all.c >all.cpp
    compiles clang -std=c99 -fsyntax-only all.c
    for compiler in g++ clang++; do compiles $compiler -std=c++11 -fsyntax-only all.cpp; done

    # Some warnings need the optimiser, and others a function that nothing else could call.
    for name in plain coded narx_classes tdnn elman_series; do nntrain export $name.nnt -o $name.c; done
    for compiler in gcc clang; do
        compiles $compiler -std=c99 -O2 -c plain.c coded.c narx_classes.c tdnn.c elman_series.c
    done
}

floats_need_no_doubles_on_a_cortex_m() {
    need_tools arm-none-eabi-gcc arm-none-eabi-nm || return
    enter_cases
    cortex() { compiles arm-none-eabi-gcc -std=c99 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 "$@"; }
    cortex -x c -c floats.h -fkeep-inline-functions -o floats.o
    arm-none-eabi-nm floats.o >symbols
    has symbols " narx_f_step"
    has symbols "U tanhf"
    equal "$(grep -E ' U ' symbols | grep -vE ' U ((tanh|exp|expm1|log|log1p|sin|cos|copysign|sqrt|floor)f|memset)$')" ""
    equal "$(grep -E ' [bBdD] ' symbols)" ""

    nntrain export classes.nnt -o doubles.c
    cortex -Os -c doubles.c
    arm-none-eabi-nm doubles.o >symbols
    has symbols __aeabi_dmul
}

onnx_passes_the_checker_and_matches_in_onnx_runtime() {
    need_modules 'numpy, onnx, onnxruntime' || return
    enter_cases
    run_python check_onnx.py
}

intervals_match_in_c_and_onnx() {
    need_modules 'numpy, onnx, onnxruntime' || return
    enter_cases
    set -- stack field logs bank cascade
    for name; do
        for form in double: float:_f; do
            stem=${name}_bounds${form#*:}
            for file in "$stem.h" "$stem.onnx"; do
                # shellcheck disable=SC2046 # a flag, or none
                nntrain export "$name.nnt" --interval 0.8 --deviation --name m $([ "$form" = double: ] || echo --float) -o "$file"
            done
            compiles cc -std=c99 -I. -DMODEL="\"$stem.h\"" -DREAL="${form%:*}" "$tools/intervals.c" -o intervals -lm
            ./intervals <"$name.rows" >"$stem.txt"
        done
    done
    succeeds "$python" -B "$tools/check_intervals.py" "$@"
    refused 1 "the model is a classifier" export stack_of_classes.nnt --interval 0.8 --to c
    refused 1 "the model has no intervals" export plain.nnt --deviation --to c
}

a_plants_jacobians_match_its_steps() {
    LC_ALL=C awk 'BEGIN { print "u,y"; for (t = 0; t < 300; t++) { print (u = 1 + sin(t * t) / 2) "," 1 + y; y = y / 2 + u * u } }' >plant.csv
    for flags in '--net dynamic --epochs 9 --members 4' '--difference 1 --algorithm lm --epochs 3 --transform log --transform-columns u,y'; do
        # shellcheck disable=SC2086 # several flags
        nntrain train plant.csv $flags -o plant.nnt
        nntrain export plant.nnt -o plant.h
        compiles cc -std=c99 -I. "$tools/linearization.c" -o linearization -lm
        succeeds ./linearization
    done
}

json_matches_by_its_own_formula() {
    need_modules numpy || return
    enter_cases
    run_python check_json.py
}

fann_nets_match_as_c_onnx_and_json() {
    [ -d "$real_data/fann/nets" ] || skip "FANN's nets are absent; NNTRAIN_DATA names their folder" || return
    need_modules 'numpy, onnx, onnxruntime' || return
    for path in "$real_data"/fann/nets/*.net; do
        set -- "$@" "$(basename "$path" .net)" "$path"
    done
    export_cases "$@"
    run_driver
    run_python check_onnx.py
    run_python check_json.py
}

a_c_file_links_to_cxx_and_matches_predict() {
    need_tools g++ || return
    volumes 100 1 >a.csv
    nntrain train a.csv --algorithm lm --hidden 3 --epochs 20 -o a.nnt
    nntrain export a.nnt -o '3 boxes (v2).c'
    has '3 boxes (v2).c' 'in[1]  "height", 10.'
    has '3 boxes (v2).c' '52 of weights'
    cat >main.cpp <<'PROGRAM'
#define model_3_boxes_v2_INTERFACE_ONLY
#include "3 boxes (v2).c"
#include <stdio.h>
int main() {
    double in[model_3_boxes_v2_INPUTS] = {2.5, 17}, out[model_3_boxes_v2_OUTPUTS];
    model_3_boxes_v2_predict(in, out);
    printf("%.9g\n", out[0]);
}
PROGRAM
    compiles cc -std=c99 -c '3 boxes (v2).c' -o model.o
    compiles g++ main.cpp model.o -o main
    echo 2.5,17 >row.csv
    nntrain predict a.nnt row.csv
    between "$(awk -v x="$(./main)" 'NR == 2 { print (x - $1) / 30 }' out)" -1e-5 1e-5
}

bytes_and_nnt_are_the_model_file() {
    fruit 30 1 >a.csv
    train_briefly a.csv -o a.nnt
    nntrain export a.nnt -o b.nnt
    same a.nnt b.nnt
    nntrain export a.nnt --to bytes -o one.h
    nntrain export a.nnt --to bytes -o two.c
    cat >main.c <<'PROGRAM'
#include "one.h"
#define two_INTERFACE_ONLY
#include "two.c"
#include <stdio.h>
int main(void) { return !fwrite(one_bytes, one_SIZE, 1, stdout) || !fwrite(two_bytes, two_SIZE, 1, stdout); }
PROGRAM
    compiles cc -std=c99 main.c two.c -o main
    ./main >written
    cat a.nnt a.nnt >twice
    same written twice
}

format_and_name_follow_the_file() {
    volumes 30 1 >a.csv
    train_briefly a.csv -o my-net.nnt
    nntrain export my-net.nnt --to c
    has out "void my_net_predict(const double *in, double *out)"
    lacks out "API static"
    mv out piped
    nntrain export - --to c --name my_net -o - <my-net.nnt
    same out piped
    nntrain export my-net.nnt -o my.net.C
    empty out
    same my.net.C piped
    nntrain export my-net.nnt --float --name Tank -o a.h
    has a.h "#define Tank_API static inline"
    has a.h "void Tank_jacobian(const float *in, float *jacobian)"
    lacks a.h double
    empty err
    nntrain export my-net.nnt --to json -o a.h
    mv a.h out
    parse_json
    equal "$(value name) $(value inputs.1.name) $(value nets.0.layers.1.units)" "a height 4"
}

floats_warn_of_a_column_far_from_zero() {
    generate 30 1 time,y 'printf "%d,%g\n", 1700000000 + 600 * uniform(), uniform()' >a.csv
    train_briefly a.csv --inputs time -o a.nnt
    nntrain export a.nnt --float -o a.h
    has err "warning: 'time' spans"
    lacks err "'y'"
    nntrain export a.nnt -o a.h
    empty err
}

wrong_exports_are_refused_and_leave_old_files() {
    generate 30 1 x,y 'print 1e60 * uniform(), uniform()' >a.csv
    train_briefly a.csv -o a.nnt
    echo old >kept.c
    refused 2 "say which format" export a.nnt
    refused 2 "say which format" export a.nnt -o a.txt
    refused 2 "not 'cpp'" export a.nnt --to cpp
    refused 2 "writes no text" export a.nnt --to onnx
    refused 2 "writes no text" export a.nnt --to nnt -o -
    for name in 'a b' 1st _x; do refused 2 "--name takes" export a.nnt --name "$name" -o kept.c; done
    refused 2 "--float is for C and ONNX" export a.nnt --to json --float
    refused 2 "--epochs does not apply to export" export a.nnt --epochs 1 -o kept.c
    refused 2 "would overwrite" export a.nnt -o a.nnt
    refused 1 "'x' are beyond a float's range" export a.nnt --float -o kept.c
    refused 1 "a.csv" export a.csv -o kept.c
    refused 1 "cannot write nowhere/a.c" export a.nnt -o nowhere/a.c
    equal "$(cat kept.c) $(echo *)" "old a.csv a.nnt err kept.c out"
}

run_tests c_matches_the_library_and_finite_differences c_compiles_without_warnings_as_c_and_cxx \
    floats_need_no_doubles_on_a_cortex_m onnx_passes_the_checker_and_matches_in_onnx_runtime \
    intervals_match_in_c_and_onnx a_plants_jacobians_match_its_steps json_matches_by_its_own_formula \
    fann_nets_match_as_c_onnx_and_json a_c_file_links_to_cxx_and_matches_predict \
    bytes_and_nnt_are_the_model_file format_and_name_follow_the_file floats_warn_of_a_column_far_from_zero \
    wrong_exports_are_refused_and_leave_old_files
