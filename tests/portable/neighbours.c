/* The header between those of the system, whose macros and names it must neither trip over nor disturb. */
#ifdef _WIN32
#include <winsock2.h>

#include <windows.h>
#else
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>
#endif

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <signal.h>

#ifdef __cplusplus
#include <algorithm>
#include <complex>
#include <string>
#include <vector>
using namespace std;
#else
#include <complex.h>
#include <iso646.h>
#include <stdbool.h>
#include <tgmath.h>
#endif

/* First for the declarations, as through another header, and then twice more. */
#include "nntrain.h"
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"
#ifdef NNTRAIN_H
#include "nntrain.h"
#endif

#include <stdio.h>
#include <time.h>

int main(void) { return nnt_option_at(0) == NULL; }
