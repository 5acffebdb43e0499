/* Surrounds a fragment of C from the manual, in the file that FRAGMENT names. It must leave no error behind. */
#include "nntrain.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
    nnt_error err = {0};
    nnt_data *data = nnt_data_load("concrete.csv", NULL, &err);
    nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.algorithm = NNT_ALGORITHM_LM}, &err);
    {
#ifdef FRAGMENT
#include FRAGMENT
#endif
    }
    if (err.status) (void)fprintf(stderr, "%s\n", err.message);
    nnt_model_free(model);
    nnt_data_free(data);
    return err.status != NNT_OK;
}
