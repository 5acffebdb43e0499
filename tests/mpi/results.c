/* A group's model is the serial one, to rounding, and has the same bits on all ranks. */
#include "ranks.h"

#include <stdio.h>

static const nnt_train_options alone = {0};

static nnt_train_options in_group(void) { return (nnt_train_options){.group = world}; }

static void check_holdings(const nnt_data *all, size_t grain, const char *const *settings, size_t count) {
    nnt_error err = {0};
    for (size_t i = 0; i < count; i++) {
        nnt_model *serial = fit_with(all, settings[i], alone, &err);
        for (holding how = 0; how < HOLDINGS; how++) {
            if (how == ON_LAST && i) continue;
            nnt_data *part = part_of(all, how, grain, &err);
            nnt_model *model = fit_with(part, settings[i], in_group(), &err);
            if (CHECK_OK(&err)) {
                check_alike(model, serial, all, settings[i]);
                CHECK(same_model_on_all_ranks(model));
                CHECK(report_of(model)->ranks == ranks && report_of(model)->restores == 0);
            }
            nnt_model_free(model);
            nnt_data_free(part);
        }
        nnt_model_free(serial);
    }
}

static void every_algorithm_gives_the_serial_model(void) {
    static const char *const settings[] = {"algorithm=batch hidden=5 epochs=20 momentum=0.5 decay=0.001",
                                           "algorithm=rprop hidden=5 epochs=200 patience=2",
                                           "algorithm=rprop hidden=5 epochs=200 goal=9 validation=0",
                                           "algorithm=rprop hidden=4 epochs=10 split=last loss=huber density=0.7",
                                           "algorithm=sgd hidden=5 epochs=3 batch=16",
                                           "algorithm=sgd hidden=5 epochs=1 batch=1 validation=0.6",
                                           "algorithm=adam hidden=6,4 epochs=30 batch=40 rate=0.05 goal=12",
                                           "algorithm=adam hidden=4 epochs=3 members=3 split=rotate spread=rows",
                                           "algorithm=lm hidden=4 epochs=6",
                                           "algorithm=lm hidden=3 epochs=6 decay=auto net=cascade",
                                           "algorithm=lm hidden=3 epochs=5 batch=50",
                                           "algorithm=lm hidden=40 epochs=3 decay=0.01",
                                           "algorithm=lm hidden=40 epochs=3 decay=0.01 damping=1 spread=rows",
                                           "algorithm=ekf hidden=4 epochs=2 streams=7",
                                           "algorithm=ekf hidden=4 epochs=1 streams=2 validation=0.6"};
    nnt_error err = {0};
    nnt_data *all = surface_data(130, 4, &err);
    check_holdings(all, 1, settings, NNTI_COUNT(settings));
    nnt_data_free(all);
    static const char *const large[] = {
        "algorithm=lm hidden=14,14 epochs=1 validation=0 decay=0.1",   /* L-BFGS steps */
        "algorithm=lm hidden=22,22 epochs=2 validation=0 damping=10"}; /* the ranks share the factoring */
    all = surface_data(700, 4, &err);
    check_holdings(all, 1, large, NNTI_COUNT(large));
    nnt_data_free(all);
}

static void dynamic_nets_give_the_serial_model(void) {
    static const char *const settings[] = {
        "net=elman hidden=4 algorithm=batch epochs=6 validation=0.25",
        "net=narx hidden=3 algorithm=rprop epochs=9 validation=0.25",
        "net=elman hidden=4 algorithm=adam epochs=3 streams=3 window=7 validation=0.25",
        "net=narx hidden=3 algorithm=sgd epochs=6 streams=5 goal=0.4",
        "net=narx hidden=2 algorithm=lm epochs=6 validation=0.25",
        "net=elman hidden=3 algorithm=ekf epochs=2 streams=5 validation=0.25",
        "net=gru hidden=2 algorithm=lm epochs=3 validation=0.25",
        "net=state-space states=1 hidden=2 algorithm=lm epochs=2 validation=0.25",
        "net=gru hidden=3 algorithm=adam epochs=3 streams=3 window=7 validation=0.25",
        "net=jordan hidden=3 algorithm=ekf epochs=1 streams=1 validation=0.6"};
    nnt_error err = {0};
    nnt_data *records = records_data(5, 40, &err), *one = records_data(1, 200, &err);
    check_holdings(records, 40, settings, NNTI_COUNT(settings));
    check_holdings(one, 200, settings, NNTI_COUNT(settings));
    nnt_data_free(records);
    nnt_data_free(one);
    static const char *const stretched[] = {"net=state-space states=1 hidden=2 algorithm=lm epochs=2 validation=0.25"};
    records = records_data(5, 1100, &err);
    check_holdings(records, 1100, stretched, NNTI_COUNT(stretched));
    nnt_data_free(records);
}

/* Later rows bring other colours, classes and weights, and some lack a value or the target. */
static nnt_data *table(size_t first, size_t end, int swapped, const char *target, nnt_error *err) {
    static const char *const colours[] = {"red", "green", "blue", "amber"}, *const kinds[] = {"oak", "elm", "ash"};
    static char text[16384];
    size_t size = (size_t)snprintf(text, sizeof text, "%s,mass,height,kind\n", swapped ? "colour,size" : "size,colour");
    for (size_t r = first; r < end; r++) {
        char number[24] = "";
        const char *colour = colours[(r / 45 + r % 2) % 4], *kind = r % 17 == 5 ? "" : kinds[r % (r > 100 ? 3 : 2)];
        if (r % 11 != 3) (void)snprintf(number, sizeof number, "%zu.5", r * 37 % 23 + r / 10);
        size += (size_t)snprintf(text + size, sizeof text - size, "%s,%s,%zu,%zu.25,%s\n", swapped ? colour : number,
                                 swapped ? number : colour, r % 4 * (1 + r / 50), r * 7 % 13 + r % 2 * 9, kind);
    }
    const nnt_load_options options = {.targets = target, .weight = "mass"};
    return first < end ? nnt_data_load_memory(text, size, &options, err) : NULL;
}

static void scaling_categories_and_classes_are_those_of_all_shards(void) {
    static const char *const cases[][2] = {{"kind", "algorithm=rprop hidden=4 epochs=8"},
                                           {"kind", "algorithm=lm hidden=2 epochs=3 members=2 split=rotate bank=yes"},
                                           {"kind", "algorithm=ekf hidden=2 epochs=1 split=last"},
                                           {"height", "algorithm=adam hidden=4 epochs=2 scale=range"}};
    size_t first, end;
    shard_bounds(150, 1, &first, &end);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        nnt_data *all = table(0, 150, 0, cases[i][0], &err), *shard = table(first, end, rank == 2, cases[i][0], &err);
        nnt_model *serial = fit_with(all, cases[i][1], alone, &err),
                  *model = fit_with(shard, cases[i][1], in_group(), &err);
        if (CHECK_OK(&err)) {
            check_alike(model, serial, all, cases[i][1]);
            CHECK(same_model_on_all_ranks(model) && report_of(model)->skipped > 0);
            CHECK(nnt_model_input(model, 1)->category_count == 4);
            CHECK(nnt_model_input(model, 0)->missing == nnt_model_input(serial, 0)->missing);
        }
        nnt_model_free(model);
        nnt_model_free(serial);
        nnt_data_free(shard);
        nnt_data_free(all);
    }
}

/* The model without validation rows has more of them than its sketch holds. */
static void repeats_in_other_shards_stay_together_and_are_remembered(void) {
    enum { ROWS = 20000, SETTINGS = 10000 };
    static double x[ROWS], y[ROWS];
    static const char *const settings[] = {"algorithm=lm hidden=0 epochs=2", "algorithm=lm hidden=0 validation=0"};
    nnt_error err = {0};
    for (size_t r = 0; r < ROWS; r++) y[r] = (x[r] = (double)(r % SETTINGS)) + 100 * uniform();
    nnt_data *all = nnt_data_create(ROWS, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_data *part = part_of(all, IN_SHARDS, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *models[] = {fit_with(all, settings[i], alone, &err), fit_with(part, settings[i], in_group(), &err)};
        size_t known[2] = {0, 1};
        if (CHECK_OK(&err) && !i)
            CHECK_NEAR(report_of(models[1])->validation->all.rmse, report_of(models[0])->validation->all.rmse, 1e-3);
        for (size_t m = 0; m < 2; m++) {
            nnt_runner *runner = nnt_runner_create(models[m], &err);
            nnt_score *score = nnt_evaluate(runner, all, &err);
            if (score) known[m] = score->seen;
            nnt_score_free(score);
            nnt_runner_free(runner);
            nnt_model_free(models[m]);
        }
        CHECK(known[0] == known[1] && known[0] > 16000);
    }
    nnt_data_free(part);
    nnt_data_free(all);
}

static void there_may_be_fewer_rows_than_ranks(void) {
    static const char *const settings[] = {
        "algorithm=batch hidden=2 epochs=3", "algorithm=lm hidden=2 epochs=2 decay=0.1 damping=1 spread=rows",
        "algorithm=ekf hidden=2 epochs=2 streams=3", "algorithm=adam hidden=2 epochs=2"};
    nnt_error err = {0};
    nnt_data *all = surface_data(2, 0, &err);
    check_holdings(all, 1, settings, NNTI_COUNT(settings));
    nnt_data_free(all);
}

static void validation_data_and_a_model_to_go_on_from_are_shared(void) {
    static const char settings[] = "algorithm=rprop epochs=8";
    nnt_error err = {0};
    nnt_data *all = surface_data(90, 3, &err), *held = surface_data(40, 3, &err);
    nnt_model *from = fit(all, "algorithm=adam hidden=3 epochs=2 validation=0.2", &err);
    nnt_model *serial = fit_with(all, settings, (nnt_train_options){.from = from, .validation_data = held}, &err);
    for (int i = 0; i < HOLDINGS * HOLDINGS; i++) {
        nnt_data *part = part_of(all, (holding)(i / HOLDINGS), 1, &err),
                 *more = part_of(held, (holding)(i % HOLDINGS), 1, &err);
        nnt_model *model =
            fit_with(part, settings, (nnt_train_options){.group = world, .from = from, .validation_data = more}, &err);
        if (CHECK_OK(&err)) check_alike(model, serial, all, settings);
        nnt_model_free(model);
        nnt_data_free(more);
        nnt_data_free(part);
    }
    nnt_model_free(serial);
    nnt_model_free(from);
    nnt_data_free(held);
    nnt_data_free(all);
}

static void nets_that_train_apart_give_the_serial_bits(void) {
    static const char *const settings[] = {"epochs=6", "algorithm=adam hidden=4 epochs=5 members=5",
                                           "algorithm=lm hidden=2 epochs=4 bank=yes members=2",
                                           "algorithm=ekf hidden=2 epochs=2 spread=nets"};
    nnt_error err = {0};
    nnt_data *all = table(0, 150, 0, "kind", &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *serial = fit_with(all, settings[i], alone, &err);
        for (holding how = 0; how < (strstr(settings[i], "spread") ? HOLDINGS : IN_SHARDS); how++) {
            nnt_data *part = part_of(all, how, 1, &err);
            nnt_model *model = fit_with(part, settings[i], in_group(), &err);
            if (CHECK_OK(&err))
                CHECK(same_file(model, serial) && (ranks == 1 || report_of(model)->spread == NNT_SPREAD_NETS));
            nnt_model_free(model);
            nnt_data_free(part);
        }
        nnt_model_free(serial);
    }
    nnt_data_free(all);
}

static void ranks_share_the_models_for_each_value(void) {
    static const char *const settings[] = {"epochs=4", "algorithm=lm hidden=2 epochs=4"};
    double x[150][2], y[150];
    nnt_error err = {0};
    for (size_t r = 0; r < NNTI_COUNT(y); r++) y[r] = (x[r][0] = (double)(r % 5)) * (x[r][1] = uniform());
    nnt_data *all = nnt_data_create(NNTI_COUNT(y), x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_data_set_each(all, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *serial = fit_with(all, settings[i], alone, &err);
        for (holding how = 0; how < HOLDINGS; how++) {
            nnt_data *part = part_of(all, how, 1, &err);
            nnt_model *model = fit_with(part, settings[i], in_group(), &err);
            CHECK(CHECK_OK(&err) && nnt_model_describe(model)->each && same_file(model, serial));
            nnt_model_free(model);
            nnt_data_free(part);
        }
        nnt_model_free(serial);
    }
    nnt_data_free(all);
}

static void a_search_over_shards_chooses_as_one_process_does(void) {
    static const char *const settings[] = {"epochs=3 members=2 spread=rows", "epochs=5 effort=quick spread=rows"};
    static const char *const dynamic[] = {"net=narx hidden=2 epochs=3 members=2 spread=rows"};
    nnt_error err = {0};
    nnt_data *all = surface_data(400, 4, &err), *records = records_data(5, 80, &err);
    check_holdings(all, 1, settings, NNTI_COUNT(settings));
    check_holdings(records, 80, dynamic, 1);
    nnt_data_free(records);
    nnt_data_free(all);
}

static void known_slopes_signs_and_quantiles_hold_over_shards(void) {
    static const char *const sloped[] = {"algorithm=lm hidden=2 epochs=3 spread=rows",
                                         "algorithm=ekf hidden=2 epochs=2 spread=rows",
                                         "algorithm=adam hidden=2 epochs=2 spread=rows"};
    static const char *const plain[] = {"algorithm=lm hidden=2 epochs=3 increasing=2 spread=rows",
                                        "algorithm=batch hidden=2 epochs=3 loss=quantile decreasing=1 spread=rows"};
    nnt_error err = {0};
    nnt_data *all = surface_data(200, 4, &err);
    check_holdings(all, 1, plain, NNTI_COUNT(plain));
    nnt_data_set_gradients(all, 1, 1, &err);
    check_holdings(all, 1, sloped, NNTI_COUNT(sloped));
    nnt_data_free(all);
}

static void stepping_and_taking_models_change_nothing(void) {
    static const char *const settings[] = {
        "algorithm=batch hidden=3 epochs=7", "algorithm=adam hidden=3 epochs=4 validation=0",
        "net=elman hidden=3 algorithm=adam epochs=4 streams=3", "algorithm=lm hidden=3 epochs=4", "epochs=3 members=4"};
    nnt_error err = {0};
    nnt_data *all = records_data(3, 40, &err), *part = part_of(all, ON_FIRST, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *whole = fit_with(part, settings[i], in_group(), &err);
        nnt_trainer *trainer = start_with(part, settings[i], in_group(), &err);
        int calls = 1;
        for (; !nnt_trainer_run(trainer, 1, &err) && !err.status; calls++)
            nnt_model_free(nnt_trainer_model(trainer, &err));
        nnt_model *stepped = nnt_trainer_model(trainer, &err);
        if (CHECK_OK(&err)) CHECK(same_file(stepped, whole) && calls >= report_of(whole)->epochs);
        nnt_model_free(stepped);
        nnt_model_free(whole);
        nnt_trainer_free(trainer);
    }
    nnt_data_free(part);
    nnt_data_free(all);
}

static void two_halves_of_the_world_train_two_models(void) {
    const char *settings = rank % 2 ? "algorithm=lm hidden=3 epochs=3" : "algorithm=batch hidden=4 epochs=9";
    nnt_error err = {0};
    MPI_Comm half;
    int place, size;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &place);
    MPI_Comm_size(half, &size);
    nnt_group *group = nnt_mpi_group(half, &err);
    MPI_Comm_free(&half);
    nnt_data *all = surface_data(80, 2, &err);
    nnt_model *serial = fit_with(all, settings, alone, &err);
    nnt_model *model = fit_with(place ? NULL : all, settings, (nnt_train_options){.group = group}, &err);
    if (CHECK_OK(&err) && CHECK(report_of(model)->ranks == size)) check_alike(model, serial, all, settings);
    nnt_model_free(model);
    nnt_model_free(serial);
    nnt_data_free(all);
    nnt_group_free(group);
}

static void threads_and_unlike_processors_leave_the_ranks_alike(void) {
    nnt_error err = {0};
    nnt_data *all = surface_data(MOST_ROWS, 2, &err), *part = part_of(all, IN_SHARDS, 1, &err);
    const char *settings =
        rank ? "algorithm=rprop hidden=200 epochs=3 threads=2" : "algorithm=rprop hidden=200 epochs=3 isa=portable";
    nnt_model *serial = fit_with(all, settings, alone, &err), *model = fit_with(part, settings, in_group(), &err);
    if (CHECK_OK(&err)) {
        check_alike(model, serial, all, settings);
        CHECK(same_model_on_all_ranks(model) && report_of(model)->restores == 0);
        CHECK(strcmp(report_of(model)->isa, "portable") == 0 && report_of(model)->threads == (rank ? 2 : 1));
    }
    nnt_model_free(model);
    nnt_model_free(serial);
    nnt_data_free(part);
    nnt_data_free(all);
}

void test_results(void) {
    RUN(every_algorithm_gives_the_serial_model);
    RUN(dynamic_nets_give_the_serial_model);
    RUN(scaling_categories_and_classes_are_those_of_all_shards);
    RUN(repeats_in_other_shards_stay_together_and_are_remembered);
    RUN(there_may_be_fewer_rows_than_ranks);
    RUN(validation_data_and_a_model_to_go_on_from_are_shared);
    RUN(nets_that_train_apart_give_the_serial_bits);
    RUN(ranks_share_the_models_for_each_value);
    RUN(a_search_over_shards_chooses_as_one_process_does);
    RUN(known_slopes_signs_and_quantiles_hold_over_shards);
    RUN(stepping_and_taking_models_change_nothing);
    RUN(two_halves_of_the_world_train_two_models);
    RUN(threads_and_unlike_processors_leave_the_ranks_alike);
}
