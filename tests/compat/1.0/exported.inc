/* A program that uses every name of the exported C. cli.sh exports the three models, and builds it. */
#include <string.h>

#include "fruit.h"
#include "packed.h"

#define tank_INTERFACE_ONLY
#include "tank.c"

int main(void) {
    const double in[fruit_INPUTS] = {90, fruit_category(1, "purple")}, pump[tank_INPUTS] = {5}, measured = 150;
    double out[fruit_OUTPUTS], slopes[fruit_OUTPUTS * fruit_INPUTS], levels[2][tank_OUTPUTS];
    tank_state state;
    fruit_predict(in, out);
    fruit_jacobian(in, slopes);
    tank_reset(&state);
    tank_step(&state, pump, &measured, levels[0]);
    tank_step(&state, pump, NULL, levels[1]);
    return !(strcmp(fruit_output_name((size_t)fruit_class(out)), "plum") == 0 &&
             strcmp(fruit_input_name(0), "size") == 0 && fruit_category(1, "blue") == -1 && slopes[0] != 0 &&
             slopes[1] == 0 && levels[1][0] > levels[0][0] + 10 && tank_STATE_SIZE > 0 && packed_SIZE > 100 &&
             memcmp(packed_bytes + 1, "NNT", 3) == 0);
}
