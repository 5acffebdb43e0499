/* The small training runs that give the targets their models and checkpoints. */
#include "base/base.h"
#include "fuzz.h"

#include <stdio.h>

static const char *const settings[RUNS] = {
    "inputs=a,b target=y algorithm=lm hidden=2",
    "inputs=a,colour target=y weight=w missing=-9 algorithm=adam hidden=2,2 batch=4",
    "inputs=a,b target=colour algorithm=rprop hidden=2 net=cascade",
    "inputs=a target=y,b algorithm=batch hidden=2 bank=yes",
    "inputs=a,b target=code task=classify algorithm=sgd batch=1 hidden=3 density=0.7 members=2",
    "inputs=a target=y algorithm=ekf hidden=2 streams=2",
    "inputs=a target=y sequence=part net=narx input-delays=0:1 output-delays=1:2 algorithm=lm hidden=2 members=1",
    "inputs=none target=y algorithm=lm output-delays=1,3 hidden=2 members=1",
    "inputs=a,colour target=y net=elman algorithm=ekf hidden=2 window=2 members=1",
    "inputs=none target=colour net=jordan algorithm=adam hidden=2 window=2 members=1",
    "inputs=a target=y net=tdnn input-delays=0,2 algorithm=sgd hidden=2 members=1",
    "inputs=a target=y hidden=1 members=1",
    "inputs=a,b target=w task=regress algorithm=adam hidden=2 bins=3 relevance=yes weight-decay=1 transform=sqrt",
    "inputs=a target=y each=part algorithm=lm hidden=1",
    "inputs=a,b target=y algorithm=lm decay=auto batch=16 hidden=1 validation=0 loss=squared",
    "skip=1 header=no inputs=2:3 target=7 algorithm=adam hidden=0 loss=huber",
    "inputs=a,b target=y algorithm=lm hidden=1 increasing=a gradients=code,w validation=0.5",
    "inputs=a target=y net=state-space states=1 difference=1 algorithm=lm hidden=1 warmup=2 validation=0.5",
    "inputs=none target=y difference=2 net=structural"};

const char *run_table(void) {
    static const char *const colours[] = {"red", "green", "blue"};
    static char text[2048];
    int used = snprintf(text, sizeof text, "part,a,b,colour,code,w,y\n");
    for (int r = 0; r < 24; r++)
        used += snprintf(text + used, sizeof text - (size_t)used, "%d,%.1f,%d,%s,%d,%d,%.2f\n", r / 12, sin(r),
                         r * 7 % 11, colours[r % 3], r % 2 * 5, 1 + r % 4, cos(r / 3.0));
    return text;
}

const small_run *run_at(size_t index) {
    static small_run runs[RUNS];
    small_run *run = &runs[index % RUNS];
    if (run->model) return run;
    nnt_error err = {0};
    const char *table = run_table();
    run->options = nnt_options_create(settings[index % RUNS], &err);
    nnt_options_set(run->options, "epochs", "4", &err);
    run->data = nnt_data_load_memory(table, strlen(table), nnt_options_for_load(run->options), &err);
    run->model = nnt_fit(run->data, nnt_options_for_net(run->options), nnt_options_for_train(run->options), &err);
    if (!run->model) broken(err.message, __FILE__, __LINE__);
    return run;
}
