/* To come. */
#include "export/export.h"

NNTI_FN void nnti_export_c(nnti_export *e) { nnti_fail(e->err, NNT_ERROR_UNSUPPORTED, "not in this version"); }
