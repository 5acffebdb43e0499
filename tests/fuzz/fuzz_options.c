/* Options as text. Those that are accepted go on to load a table and to train on it. */
#include "base/base.h"
#include "fuzz.h"

#include <stdlib.h>

void make_seeds(void) {
    static const char *const texts[] = {"target='y' inputs=\"a, b\" missing=-9 missing=none hidden=2,3 bias=yes,no",
                                        "net=narx input-delays=0:2,5 output-delays=1:2 algorithm=ekf streams=2",
                                        "init=uniform init-range=-1,1 seed=18446744073709551615 decay=auto bank"};
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        put_text("%s", texts[i]);
        end_seed();
    }
    const nnt_option *option;
    for (size_t i = 0; (option = nnt_option_at(i)) != NULL; i++) {
        const char *choice = option->value ? strrchr(option->value, '|') : "|yes";
        put_text("algorithm=%s hidden=2 %s=%s", i % 2 ? "lm" : "adam", option->name, choice ? choice + 1 : "2");
        end_seed();
    }
}

/* Options may rightly ask for hours of work. */
static int is_brief(const nnt_net_options *net, const nnt_train_options *train) {
    double units = 0;
    for (size_t l = 0; l < NNT_MAX_HIDDEN; l++) units += net->hidden[l];
    const char *const delays[] = {net->input_delays, net->output_delays};
    for (size_t i = 0; i < 2; i++)
        for (const char *c = delays[i]; c && *c; c++)
            if (strspn(c, "0123456789") > 1) return 0;
    return train->algorithm && net->hidden[0] && units <= 8 && train->members <= 3 && train->streams <= 16 &&
           train->window <= 16;
}

void try_input(const unsigned char *bytes, size_t size) {
    char *text = calloc(size + 1, 1);
    EXPECT(text);
    memcpy(text, bytes, size);
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(text, &err);
    free(text);
    EXPECT(went_well(&err) == (options != NULL));
    if (!options) return;
    const nnt_net_options *net = nnt_options_for_net(options);
    const nnt_train_options *train = nnt_options_for_train(options);
    const char *table = run_table();
    nnt_data *data = nnt_data_load_memory(table, strlen(table), nnt_options_for_load(options), &err);
    nnt_trainer *trainer = is_brief(net, train) ? nnt_trainer_create(data, net, train, &err) : NULL;
    nnt_trainer_run(trainer, 1, &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    if (went_well(&err)) save_twice(model);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    nnt_options_free(options);
}
