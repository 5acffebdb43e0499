/* To come. */
#include "export/export.h"
