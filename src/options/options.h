/* The table of options, by the command line's names. */
#ifndef NNTI_OPTIONS_H
#define NNTI_OPTIONS_H

#include "base/text.h"

/* Refuses a value that no option of that name can have: out of range, not finite, or no such choice. */
NNTI_FN nnt_status nnti_options_check(const nnt_net_options *net, const nnt_train_options *train, nnt_error *err);

/* Appends the settings that are not "choose for me", as nnt_options_create reads them. Those that cannot
 * change a model's meaning, the threads and the instruction set, are left out. */
NNTI_FN nnt_status nnti_options_write(nnti_buffer *text, const nnt_net_options *net, const nnt_train_options *train,
                                      nnt_error *err);

/* Replaces those same settings with what the text says. Returns what holds their strings, for the caller to free. */
NNTI_FN nnt_options *nnti_options_impose(const char *text, nnt_net_options *net, nnt_train_options *train,
                                         nnt_error *err);

#endif
