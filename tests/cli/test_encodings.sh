#!/bin/sh
# Embeddings and transforms as users meet them: what they learn, what they cost, and what they refuse.
. tests/harness.sh

# shops ROWS SEED SHOPS: each shop has a level of its own.
shops() {
    generate "$1" "$2" shop,price,sales "k = int($3 * uniform()); p = uniform(); print \"s\" k, p, sin(k * k) + 2 * p"
}

# A power law over eight decades, with 1% of noise.
drags() {
    generate "$1" "$2" 'speed,side wind,drag' 'v = exp(9 * uniform()); w = uniform() - 0.5
        print v, w, 0.003 * v * v * (1 + w) * (0.99 + 0.02 * uniform())'
}

many_categories_get_an_embedding() {
    shops 3000 1 200 >a.csv
    shops 500 2 200 >b.csv
    nntrain train a.csv --algorithm adam --epochs 60 --test b.csv -o a.nnt --json
    parse_json
    between "$(value test.rmse)" 0 0.05
    nntrain info a.nnt --json
    parse_json
    equal "$(value columns.0.transform) $(value nets.0.0.units) $(value nets.0.1.type)" "embedding 2 embedding"
    nntrain info a.nnt
    has out "shop (embedding)"
    has out "1 embedding of 8"
}

relus_learn_from_embeddings_alone() {
    shops 3000 1 200 >a.csv
    nntrain train a.csv --inputs shop --algorithm adam --activation relu --bias no --epochs 30 --validation 0.2 --json
    parse_json
    between "$(value validation.r2)" 0.45 0.65
}

few_categories_or_a_width_of_none_get_a_unit_each() {
    shops 3000 1 64 >few.csv
    shops 3000 1 65 >more.csv
    train_briefly few.csv -o few.nnt
    train_briefly more.csv --embedding 0 -o more.nnt
    for case in few:65 more:66; do
        nntrain info "${case%:*}.nnt" --json
        parse_json
        equal "$(value nets.0.0.units) $(value nets.0.1.type)" "${case#*:} dense"
    done
}

an_unseen_or_missing_category_gets_a_middling_prediction() {
    shops 3000 1 200 >a.csv
    nntrain train a.csv --algorithm adam --epochs 60 -o a.nnt
    printf 'shop,price\nnew,0.5\n,0.5\n' >new.csv
    nntrain predict a.nnt new.csv
    has err "did not see ('new')"
    between "$(line out 2)" 0.6 1.4
    equal "$(line out 2)" "$(line out 3)"
}

an_export_grows_with_the_embedding_alone() {
    shops 6000 1 900 >a.csv
    for width in 1 8; do
        nntrain train a.csv --algorithm adam --hidden 200 --epochs 1 --embedding $width -o a.nnt
        nntrain export a.nnt -o "$width.c"
    done
    between "$(wc -c <1.c)" 20000 90000
    between "$(wc -c <8.c)" 100000 250000
}

a_log_target_gets_positive_predictions_with_a_small_relative_error() {
    drags 400 1 >a.csv
    drags 200 2 >b.csv
    nntrain train a.csv --algorithm lm --hidden 4 --transform log --transform-columns speed,drag -o a.nnt
    has out "drag (log)"
    nntrain predict a.nnt b.csv
    between "$(paste -d, out b.csv | awk -F, 'NR > 1 { e = ($1 / $4 - 1) ^ 2; if (e > most) most = e } END { print sqrt(most) }')" 0 0.03

    # The errors are in the data's units, and the derivative is 2 drag / speed.
    paste -d, out b.csv >both.csv
    nntrain eval a.nnt b.csv --json
    parse_json
    near "$(value rmse)" "$(awk -F, 'NR > 1 { sum += ($1 - $4) ^ 2 } END { print sqrt(sum / (NR - 1)) }' both.csv)"
    printf 'speed,side wind\n100,0\n' >one.csv
    nntrain predict a.nnt one.csv --derivatives
    between "$(line out 2 | cut -d, -f2)" 0.59 0.61
}

the_settings_and_a_further_training_keep_the_transform() {
    drags 200 1 | sed "1s/speed/air's speed/" >a.csv
    nntrain train a.csv --algorithm lm --epochs 3 --transform log --transform-columns "air's speed,drag" -o a.nnt --json
    parse_json
    has flat "transform=log transform-columns='air''s speed,drag'"
    nntrain train a.csv --from a.nnt --algorithm lm --epochs 3 -o b.nnt
    has out "air's speed (log)"
    refused 2 "--from goes on" train a.csv --from a.nnt --transform none
}

an_input_without_a_logarithm_draws_a_warning() {
    drags 200 1 >a.csv
    least=$(sed 1d a.csv | cut -d, -f1 | sort -g | head -n 1)
    printf 'speed,side wind\n0,0\n-3,0\n%s,0\n1e-9,0\n' "$least" >new.csv
    train_briefly a.csv --transform log --transform-columns speed --validation 0 -o a.nnt
    nntrain predict a.nnt new.csv
    has err "'speed' is 0 or less in 2 rows"
    has err "'speed' is far outside"
    equal "$(line out 2) $(line out 3)" "$(line out 4) $(line out 4)"
}

a_measured_target_without_a_logarithm_draws_a_warning() {
    generate 80 1 sales 'print 5 + uniform()' >a.csv
    train_briefly a.csv --transform log -o a.nnt
    nntrain forecast a.nnt a.csv --steps 1
    lacks err "too low"
    echo 0 >>a.csv
    nntrain forecast a.nnt a.csv --steps 1
    has err "a measured target was too low for its transform"
}

what_has_no_logarithm_is_refused_by_name() {
    drags 50 1 >a.csv
    sed '8s/,[^,]*$/,0/' a.csv >zero.csv
    fruit 30 1 >fruit.csv
    shops 50 1 3 >shops.csv
    refused 1 "row 7 has 0 in 'drag'" train zero.csv --transform log
    refused 1 "row 7 has 0 in 'drag'" train a.csv --transform log --validation zero.csv
    first=$(awk -F, 'NR > 1 && $2 <= 0 { print NR - 1; exit }' a.csv)
    refused 1 "row $first has " train a.csv --transform log --transform-columns 1:3
    has err "in 'side wind'"
    refused 2 "'fruit' holds classes" train fruit.csv --transform log
    refused 2 "'shop' holds categories" train shops.csv --transform log --transform-columns shop
    refused 2 "'speed' is neither an input nor a target" train a.csv --ignore speed --transform log --transform-columns speed
    refused 2 "there is no column 'lift'" train a.csv --transform log --transform-columns lift
    refused 2 "needs a --transform" train a.csv --transform-columns drag
    train_briefly a.csv --transform log -o a.nnt
    refused 1 "row 7 has 0 in 'drag'" train zero.csv --from a.nnt
}

# Each run is stopped by its time limit after every epoch.
# shellcheck disable=SC2086 # several words
every_kind_resumes_to_the_same_bits() {
    shops 400 1 80 | awk -F, -v OFS=, 'NR > 1 { $3 = exp($3) } 1' >a.csv
    for net in mlp narx; do
        for algorithm in adam lm ekf; do
            run="a.csv --net $net --algorithm $algorithm --activation silu --hidden 3 --embedding 1 --transform log --epochs 4"
            nntrain train $run -o whole.nnt
            rm -f a.nnc
            for _ in 1 2; do nntrain train $run --checkpoint a.nnc --resume a.nnc --time-limit 1e-9; done
            nntrain train $run --resume a.nnc -o resumed.nnt
            same whole.nnt resumed.nnt
        done
    done
    refused 1 "transform=log" train ${run%--transform*} --resume a.nnc
}

# Release 1.0.0 reads format 1 alone.
only_a_model_that_needs_format_2_has_it() {
    shops 400 1 80 | awk -F, -v OFS=, 'NR > 1 { $3 = exp($3) } 1' >a.csv
    for case in "1 --embedding 0" 2 "2 --embedding 0 --transform log" "2 --embedding 0 --activation silu"; do
        # shellcheck disable=SC2086 # several words
        train_briefly a.csv ${case#?} -o a.nnt
        equal "$(od -An -j8 -N1 -tu1 a.nnt | xargs)" "${case%% *}"
    done
}

run_tests many_categories_get_an_embedding relus_learn_from_embeddings_alone \
    a_measured_target_without_a_logarithm_draws_a_warning few_categories_or_a_width_of_none_get_a_unit_each \
    an_unseen_or_missing_category_gets_a_middling_prediction an_export_grows_with_the_embedding_alone \
    a_log_target_gets_positive_predictions_with_a_small_relative_error \
    the_settings_and_a_further_training_keep_the_transform an_input_without_a_logarithm_draws_a_warning \
    what_has_no_logarithm_is_refused_by_name every_kind_resumes_to_the_same_bits only_a_model_that_needs_format_2_has_it
