/* Lets clang for Microsoft's ABI use MinGW's C library in place of Microsoft's. Those headers need GNU C's macros,
 * which are gone again when the program's own code starts. The intrinsics come first, so that they are cut down as
 * under clang-cl. */
#define __GNUC__ 12
#define __GNUC_MINOR__ 0
#include <stdlib.h>

/* What clang's <intrin.h> and MinGW would both define. */
#define _INC_SETJMP
typedef long long jmp_buf[32];
#define __INTRINSIC_DEFINED___stosw
#define __INTRINSIC_DEFINED___stosd
#define __INTRINSIC_DEFINED___stosq
#define __INTRINSIC_DEFINED___movsb
#define __INTRINSIC_DEFINED___movsw
#define __INTRINSIC_DEFINED___movsd
#define __INTRINSIC_DEFINED___movsq
#include <intrin.h>

#define __MINGW_IMPORT extern __declspec(dllimport)
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <windows.h>
#undef __GNUC__
#undef __GNUC_MINOR__
#undef __forceinline
