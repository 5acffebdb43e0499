// Enough of CUDA C for the host's C++11 compiler to take the kernels as they are.
#include "launch.h"

#include <math.h>

#define EXPORTED __attribute__((visibility("default")))

extern "C" {
EXPORTED launch kernel_launch;
}

#define __global__
#define __device__
#define __shared__ EXPORTED
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads() kernel_launch.barrier()
#define threadIdx kernel_launch.thread
#define blockDim kernel_launch.threads
#define blockIdx kernel_launch.block
#define gridDim kernel_launch.blocks

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

namespace prelude {

template <int... I> struct indices {};
template <int N, int... I> struct count_to : count_to<N - 1, N - 1, I...> {};
template <int... I> struct count_to<0, I...> : indices<I...> {};

template <class T> int is_pointer(T **) { return 1; }
inline int is_pointer(const void *) { return 0; }

template <class Type, Type *kernel> struct entry;
template <class... P, void (*kernel)(P...)> struct entry<void(P...), kernel> {
    template <int... I> static void call(void **parameters, indices<I...>) {
        kernel(*static_cast<P *>(parameters[I])...);
    }
    static void run(void **parameters) { call(parameters, count_to<sizeof...(P)>()); }
    static kernel_entry named(const char *name) {
        return {name, run, sizeof...(P), {sizeof(P)...}, {is_pointer(static_cast<P *>(nullptr))...}};
    }
};

} // namespace prelude

// The double ends the text with these, around an ENTRY for each kernel.
#define ENTRIES_BEGIN                                                                                                  \
    quad local_memory[(MOST_SHARED + MARGIN) / sizeof(quad)];                                                          \
    EXPORTED kernel_entry kernel_entries[] = {
#define ENTRY(name) prelude::entry<decltype(name), name>::named(#name),
#define ENTRIES_END                                                                                                    \
    kernel_entry()                                                                                                     \
    }                                                                                                                  \
    ;
