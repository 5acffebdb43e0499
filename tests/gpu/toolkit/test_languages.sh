#!/bin/sh
# The headers in a .cu file and as C++11, with CUDA and OpenCL side by side, linked with the real libraries.
# shellcheck disable=SC2086 # the lists of flags are to be split
. tests/harness.sh

cuda=${CUDA:-/usr/local/cuda}
switches="-DNNTRAIN_CUDA ${OPENCL:+-DNNTRAIN_OPENCL}"
libraries="-L$cuda/lib64 -L$cuda/lib -lcublas -lcusolver -lnvrtc ${OPENCL:-}"
export LD_LIBRARY_PATH="$cuda/lib64:$cuda/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

# builds_and_runs COMPILER FLAGS...
builds_and_runs() {
    command -v "$1" >/dev/null || skip_for_tool "$1 is missing" || return
    [ -n "${OPENCL:-}" ] || skip_for_tool "OpenCL is missing" || return
    "$@" $switches -I"$project" "$project/tests/gpu/toolkit/caller.cu" -o caller $libraries -lcudart >log 2>&1
    empty log
    ./caller >out 2>&1
    equal $? 0
    has out "cuda: "
    has out "answer: 6.00"

    # A program that names the driver's library would not start without it.
    readelf -d caller >needs
    has needs libnvrtc.so
    lacks needs libcuda.so
}

nvcc_takes_the_headers() { builds_and_runs "$cuda/bin/nvcc" -arch=sm_75 -cudart=shared; }

a_cxx11_compiler_takes_the_headers() {
    builds_and_runs "${CXX:-c++}" -std=c++11 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -pthread -DNNTRAIN_DOUBLE \
        -isystem "$cuda/include" -x c++
}

run_tests nvcc_takes_the_headers a_cxx11_compiler_takes_the_headers
