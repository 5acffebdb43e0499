#!/bin/sh
# The commands that use a model or look at a file: predict, eval and info.
# shellcheck disable=SC2016 # awk's fields stand in single quotes
. tests/harness.sh

volume_model() {
    volumes 60 1 >a.csv
    train_briefly a.csv -o a.nnt
    nntrain predict a.nnt a.csv
    mv out wanted
}

eval_agrees_with_errors_worked_out_from_predictions() {
    volume_model
    equal "$(line wanted 1) $(lines wanted)" "volume 61"
    nntrain eval a.nnt a.csv --json
    parse_json
    paste -d, a.csv wanted | awk -F, 'NR > 1 { e = $4 - $3; n++; squares += e * e; sizes += e < 0 ? -e : e
        y += $3; yy += $3 * $3 } END { print sqrt(squares / n), sizes / n, 1 - squares / (yy - y * y / n) }' >errors
    read -r rmse mae r2 <errors
    near "$(value rmse)" "$rmse"
    near "$(value mae)" "$mae"
    near "$(value r2)" "$r2"
    nntrain eval a.nnt a.csv
    has out "$(awk -v x="$rmse" 'BEGIN { printf "%.4g", x }')"
}

columns_are_found_by_name_or_by_place() {
    volume_model
    awk -F, '{ print $2 ",note," $1 }' a.csv >shuffled.csv
    sed 1d a.csv >bare.csv
    cut -d, -f1,2 bare.csv >inputs.csv
    for file in shuffled.csv bare.csv inputs.csv; do
        nntrain predict a.nnt $file
        same out wanted
    done
    sed '1s/.*/h,note,w/' shuffled.csv >renamed.csv
    refused 1 width predict a.nnt renamed.csv
    nntrain predict a.nnt renamed.csv --inputs w,h
    same out wanted
    refused 1 volume eval a.nnt shuffled.csv
}

predictions_go_to_a_file_or_come_from_a_pipe() {
    volume_model
    nntrain predict a.nnt a.csv -o file.csv
    empty out
    same file.csv wanted
    line a.csv 5 | cut -d, -f1,2 >one.csv
    nntrain predict a.nnt - <one.csv
    near "$(line out 2)" "$(line wanted 5)"
    nntrain predict a.nnt a.csv --rows 4:5 --json
    parse_json
    equal "$(value columns.0) $(grep -c ^predictions flat)" "volume 2"
    near "$(value predictions.0.0)" "$(line wanted 5)"
}

row_with_no_input_keeps_its_place() {
    volume_model
    sed '3s/.*/NA,NA,120/' a.csv >gap.csv
    nntrain predict a.nnt gap.csv
    sed '3s/.*/""/' wanted >wanted_gap
    same out wanted_gap
    nntrain predict a.nnt gap.csv --json
    parse_json
    equal "$(value predictions.1.0)" null
    nntrain eval a.nnt gap.csv
    has err "1 row went unscored"
}

each_target_has_its_own_column_and_score() {
    generate 100 1 x,small,large 'x = uniform(); printf "%g,%g,%.2f\n", x, x, 1e9 + 1000 * x' >a.csv
    nntrain train a.csv --target small,large -o a.nnt --json
    parse_json
    between "$(value train.targets.0.rmse)" 0 0.02
    between "$(value train.targets.1.rmse)" 0 20
    printf 'x\n0.5\n' >new.csv
    nntrain predict a.nnt new.csv
    equal "$(line out 1)" small,large
    between "$(line out 2 | cut -d, -f2)" 1000000480 1000000520
}

classifier_gives_the_class_and_then_probabilities() {
    fruit 90 1 >a.csv
    nntrain train a.csv -o a.nnt
    nntrain predict a.nnt a.csv
    equal "$(line out 1)" fruit,p_apple,p_lemon,p_plum
    equal "$(cut -d, -f1 out)" "$(cut -d, -f3 a.csv)"
    equal "$(awk -F, 'NR > 1 && ($2 + $3 + $4 - 1) ^ 2 > 1e-10' out)" ""
}

numeric_classes_keep_their_codes() {
    generate 90 1 x,code 'split("-5 7 200", codes, " "); print 3 * (i % 3) + uniform(), codes[i % 3 + 1]' >a.csv
    nntrain train a.csv --task classify -o a.nnt
    nntrain predict a.nnt a.csv
    equal "$(line out 1)" code,p_-5,p_7,p_200
    equal "$(cut -d, -f1 out)" "$(cut -d, -f2 a.csv)"
    nntrain predict a.nnt a.csv --json
    parse_json
    equal "$(value predictions.0.0) $(value predictions.1.0) $(value predictions.2.0)" "7 200 -5"
}

strange_inputs_draw_warnings() {
    generate 60 1 x,colour,y 'x = uniform(); print x, (i % 2 ? "red" : "blue"), x + i % 2' >a.csv
    train_briefly a.csv -o a.nnt
    printf 'x,colour\n0.5,green\n1000,red\n' >new.csv
    nntrain predict a.nnt new.csv
    equal "$(grep -c ^warning: err) $(lines out)" "2 3"
    has err green
    nntrain predict a.nnt new.csv --quiet
    empty err
}

# Classes with a formula, a quote and a comma, a backslash and an escape character, and an accent.
awkward_model() {
    printf '%s\n' '=1+1' '"say ""hi"", twice"' "back\\slash$(printf '\033')[2J" 'crème' >names
    echo 'x,@class' >a.csv
    awk '{ for (i = 0; i < 20; i++) print NR + i / 100 "," $0 }' names >>a.csv
    nntrain train a.csv -o a.nnt
}

text_in_csv_stays_text() {
    awkward_model
    nntrain predict a.nnt a.csv
    equal "$(line out 1 | cut -d, -f1,2)" "'@class,p_=1+1"
    equal "$(line out 2 | cut -d, -f1)" "'=1+1"
    equal "$(line out 22 | cut -d, -f1,2)" '"say ""hi"", twice"'
}

text_in_json_stays_text() {
    awkward_model
    for words in "train a.csv --epochs 2" "predict a.nnt a.csv" "eval a.nnt a.csv" "info a.nnt" "info a.csv"; do
        # shellcheck disable=SC2086 # several words
        nntrain $words --json
        parse_json
        for name in '=1+1' 'say \"hi\", twice' 'back\\slash\u001b[2J' 'crème'; do has flat "$name"; done
    done
}

text_in_a_summary_cannot_steer_the_terminal() {
    awkward_model
    has out 'back\slash\x1b[2J'
    nntrain info a.csv
    lacks out "$(printf '\033')"
}

info_says_how_columns_were_understood() {
    generate 28 1 day,size,colour,price \
        'printf "2024-02-%02d,%s,%s,%d\n", i, (i == 5 ? "NA" : i), (i % 2 ? "red" : "blue"), i * i' >a.csv
    nntrain info a.csv
    tr -s ' ' <out >summary
    for row in "28 rows" "day ignored date" "size input number 1 1 to 28" "colour input category 0 2: blue, red" \
        "price target number 0 1 to 784"; do
        has summary "$row"
    done
    has err day
    nntrain info - --json <a.csv
    parse_json
    equal "$(value kind) $(value columns.1.missing) $(value columns.2.categories.1)" "data 1 red"
    near "$(value columns.3.mean)" 275.5
}

info_folds_a_wide_file() {
    generate 10 1 '' 'for (k = 0; k < 99; k++) printf "%g,", uniform(); print uniform()' >a.csv
    nntrain info a.csv
    has out "alike"
    between "$(lines out)" 5 20
}

info_describes_a_model() {
    volumes 60 1 >a.csv
    train_briefly a.csv --net cascade --hidden 3,2 --activation relu -o a.nnt --json
    parse_json
    rmse=$(value validation.rmse)
    nntrain info a.nnt
    has out "2-3-2-1 cascade, relu hidden units, linear output; 29 weights"
    nntrain info - --json <a.nnt
    parse_json
    equal "$(value kind) $(value nets.0.3.sources.2) $(value columns.2.name)" "model 2 volume"
    equal "$(value validation.rmse)" "$rmse"
}

damaged_model_is_refused() {
    volume_model
    dd if=a.nnt of=cut.nnt bs=100 count=1 2>err
    refused 1 cut.nnt info cut.nnt
    refused 1 cut.nnt predict cut.nnt a.csv
}

run_tests eval_agrees_with_errors_worked_out_from_predictions columns_are_found_by_name_or_by_place \
    predictions_go_to_a_file_or_come_from_a_pipe row_with_no_input_keeps_its_place \
    each_target_has_its_own_column_and_score classifier_gives_the_class_and_then_probabilities \
    numeric_classes_keep_their_codes strange_inputs_draw_warnings text_in_csv_stays_text text_in_json_stays_text \
    text_in_a_summary_cannot_steer_the_terminal info_says_how_columns_were_understood info_folds_a_wide_file \
    info_describes_a_model damaged_model_is_refused
