/* Every kernel through the real NVRTC, which needs no GPU. NNTRAIN_VERBOSE prints what each one takes. */
#include "cubin.h"
#include "gpu/cuda_driver.h"
#include "gpu/programs.h"
#include "harness.h"

#include <stdlib.h>

/* A multiprocessor has 65,536 registers. At 128 for each thread it holds two of the usual blocks of 256 threads. A
 * double takes two registers, so that build gets the next step, at which it holds 384 threads. */
enum { MOST_REGISTERS = sizeof(nnti_real) == sizeof(float) ? 128 : 168 };

/* The bytes that a population's kernel may keep outside its registers, where they wait through its inner loops. */
enum { SCALARS_OF_A_NET = 256 };

static int architecture;

static char *compile(const char *source, int target, nnt_error *err) {
    size_t size = 0;
    char *image = source ? nnti_cuda_compile(source, target, &size, err) : NULL;
    CHECK(!image || size > sizeof(Elf64_Ehdr));
    return image;
}

static void check_program(size_t program, int variant, const char *source) {
    nnt_error err = {0};
    char *cubin = compile(source, architecture, &err);
    REQUIRE(CHECK_OK(&err) && memcmp(cubin, ELFMAG, SELFMAG) == 0);
    for (size_t kernel = 0; kernel < NNTI_KERNELS; kernel++) {
        const nnti_kernel_row row = nnti_kernel_at(kernel);
        if (row.program != program) continue;
        const resources r = resources_of(cubin, row.name);
        const long frame = program == NNTI_POPULATION ? SCALARS_OF_A_NET : 0;
        const int fits = CHECK(r.registers > 0 && r.registers <= MOST_REGISTERS) & CHECK(r.frame <= frame);

        /* The host and the device lay the arguments out alike. */
        CHECK(r.parameters == (long)(row.buffers * sizeof(void *) + row.size));
        if (!fits || getenv("NNTRAIN_VERBOSE"))
            printf("sm_%d %s%s: %ld registers, %ld bytes of local memory\n", architecture, row.name,
                   variant ? " (variant)" : "", r.registers, r.frame);
    }
    nnti_free(cubin);
}

/* The passes have no use for a second variant, and some programs have the same text for both. */
static void kernels_compile_and_stay_in_registers(void) {
    for (size_t program = 0; program < NNTI_ALGEBRA; program++) {
        nnt_error err = {0};
        char *plain = nnti_program_source(program, 0, 1, &err), *other = nnti_program_source(program, 1, 1, &err);
        REQUIRE(CHECK_OK(&err));
        check_program(program, 0, plain);
        if (program != NNTI_PASSES && strcmp(plain, other) != 0) check_program(program, 1, other);
        nnti_free(plain);
        nnti_free(other);
    }
}

static void local_memory_would_be_noticed(void) {
    nnt_error err = {0};
    char *cubin = compile("extern \"C\" __global__ void lean(int *x) { *x = 1; }\n"
                          "extern \"C\" __global__ void fat(int *x, int n) {\n"
                          "    int own[100];\n"
                          "    for (int i = 0; i < 100; i++) own[i] = x[i];\n"
                          "    *x = own[n];\n"
                          "}\n",
                          80, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(resources_of(cubin, "lean").frame == 0 && resources_of(cubin, "lean").parameters == 8);
    CHECK(resources_of(cubin, "fat").frame >= 400 && resources_of(cubin, "fat").parameters == 12);
    CHECK(resources_of(cubin, "absent").registers == -1);
    nnti_free(cubin);
}

static void other_architectures_get_ptx_or_an_error(void) {
    const char *source = "extern \"C\" __global__ void lean(int *x) { *x = 1; }\n";
    nnt_error err = {0};
    char *ptx = compile(source, 990, &err);
    CHECK(CHECK_OK(&err) && CHECK_TEXT(ptx, ".entry lean"));
    nnti_free(ptx);
    CHECK(!compile(source, 30, &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "compute capability 3.0"));
#if CUDART_VERSION >= 13000
    CHECK(!compile(source, 70, &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "compute capability 7.0"));
#endif
}

static void a_failed_build_quotes_the_compiler(void) {
    nnt_error err = {0};
    CHECK(!compile("__global__ void broken(int *x) { *x = unheard_of; }\n", 80, &err));
    CHECK_ERROR(&err, NNT_ERROR_DEVICE, "unheard_of");
}

int main(void) {
    static const int architectures[] = {75, 80, 90};
    const int all = sizeof(nnti_real) == sizeof(float) || getenv("NNTRAIN_THOROUGH");
    for (size_t i = all ? 0 : NNTI_COUNT(architectures) - 1; i < NNTI_COUNT(architectures); i++) {
        architecture = architectures[i];
        RUN(kernels_compile_and_stay_in_registers);
    }
    RUN(local_memory_would_be_noticed);
    RUN(other_architectures_get_ptx_or_an_error);
    RUN(a_failed_build_quotes_the_compiler);
    return finish();
}
