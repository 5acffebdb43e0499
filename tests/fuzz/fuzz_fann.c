/* FANN's saved nets, and its training files. */
#include "base/base.h"
#include "fuzz.h"

/* Two inputs, two hidden neurons and two outputs. */
static void put_net(const char *version, int shortcut, int activation) {
    static const char *const lists[] = {"mean", "deviation", "new_min", "factor"};
    const int old = version[4] == '1', fixed = version[1] == 'I', scaled = !old && activation % 3 == 0;
    const int size = 3 - shortcut, outputs = 3 + size;
    const char *rate = activation % 4 ? "1" : "0.5";
    put_text("FANN_%s\n%s", version, !fixed ? "" : old ? "2\n" : "decimal_point=2\n");
    if (old) put_text("3 0.7 %s %d %d 3 1 2\n", rate, shortcut, activation);
    else put_text("num_layers=3\nconnection_rate=%s\nnetwork_type=%d\nlayer_sizes=", rate, shortcut);
    put_text("3 %d %d \n%s", size, size, scaled ? "scale_included=1\n" : "");
    for (int list = 0; scaled && list < 8; list++)
        put_text("scale_%s_%s=%d -0.5 \n", lists[list % 4], list < 4 ? "in" : "out", list);
    put_text("%s", old ? "" : "neurons ()=");
    for (int n = 0; n < outputs + size; n++) {
        const int count = n < 3 || (n - 3) % size == 2 ? 0 : shortcut && n >= outputs ? 5 : 3;
        if (old) put_text("%d ", count);
        else put_text("(%d, %d, 2) ", count, (activation + n % 2 * (activation / 2)) % 20);
    }
    put_text("\n%s", old ? "" : "connections ()=");
    for (int n = 0; n < 4; n++)
        for (int i = 0; i < (shortcut && n >= 2 ? 5 : 3); i++)
            put_text("(%d%s %d) ", n < 2 || shortcut ? i : 3 + i, old ? "" : ",", (n + 3 * i) % 7 * activation - 3);
    put_text("\n");
    end_seed();
}

void make_seeds(void) {
    static const char *const versions[] = {"FLO_2.1", "FIX_2.0", "FLO_1.1", "FLO_2.0", "FIX_1.1"};
    static const char *const files[] = {"4 2 1\n0 0\n0\n0 1\n1\n1 0\n1\n1 1\n0\n", "2 2 1\n1 2 3\n4 5 6\n",
                                        "3 1 2\r\n0,5\r\n1 0\r\nnan\r\n0 1\r\n-1e3\r\n1 0\r\n",
                                        "2 3 3\n1 2 3\n4 5 6\n7 8 9\n1 2 3\n", "2 2 2\n1\n2 3 4 5\n6 7 8"};
    for (int activation = 0; activation < 20; activation++)
        put_net(versions[activation % 5], activation % 2, activation);
    for (size_t i = 0; i < NNTI_COUNT(files); i++) {
        put_text("%s", files[i]);
        end_seed();
    }
}

void try_input(const unsigned char *bytes, size_t size) {
    if (size && *bytes >= '0' && *bytes <= '9') try_data(bytes, size, "", size % 4 ? NULL : run_at(size / 4)->model);
    else try_model(bytes, size);
}
