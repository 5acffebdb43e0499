/* Firmware for a Cortex-M4 with no system under it. It predicts and, with LEARN, learns online. The builder links the
 * model file as an array, and gives the host's first prediction as EXPECTED. It reports through semihosting. */
#include <math.h>
#include <stddef.h>

static void *take(size_t bytes);
#define NNTRAIN_MALLOC(bytes) take(bytes)
#define NNTRAIN_FREE(pointer) (void)(pointer)
#define NNTRAIN_NO_STDIO
#define NNTRAIN_NO_THREADS
#define NNTRAIN_STATIC
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

enum { HEAP_BYTES = 1 << 16, STACK_WORDS = 1 << 12, UNTOUCHED = 0x5a5a5a5a };
enum { WRITE_TEXT = 0x04, LEAVE = 0x18, SUCCEEDED = 0x20026, FAILED = 0x20023 };

extern const unsigned char model_file[];
extern const size_t model_file_size;
extern uint32_t stack_top[];

static double nnti_unfused_at(nnt_activation f, double x, double *slope); /* builds for size have their own sine */

static unsigned char heap[HEAP_BYTES];
static size_t heap_used;

/* Nothing is given back, which is the worst case. */
static void *take(size_t bytes) {
    if (bytes > sizeof heap - heap_used) return NULL;
    heap_used += bytes;
    return heap + heap_used - bytes;
}

static void ask_host(uintptr_t operation, uintptr_t argument) {
    __asm__ volatile("mov r0, %0\n mov r1, %1\n bkpt 0xab" : : "r"(operation), "r"(argument) : "r0", "r1", "memory");
}

static void print_figure(const char *name, size_t value) {
    char text[12] = "          \n", *digit = text + 10;
    for (; value; value /= 10) *--digit = (char)('0' + value % 10);
    ask_host(WRITE_TEXT, (uintptr_t)name);
    ask_host(WRITE_TEXT, (uintptr_t)text);
}

static __attribute__((noinline)) int work(void) {
    static nnt_error err;
    nnt_model *model = nnt_model_load_memory(model_file, model_file_size, &err);
    const double row[3] = {0.5, 0, nnt_category_index(nnt_model_input(model, 2), "red")};
    double y = 0;
    nnt_step(nnt_runner_create(model, &err), row, 3, &y, 1, &err);
    double slope;
    int right = fabs(y - EXPECTED) < 1e-3 &&
                fabs(nnti_unfused_at(NNT_ACTIVATION_SINE, 100, &slope) + 0.5063656411097588) < 1e-13 &&
                fabs(slope - 0.8623188722876839) < 1e-13;
#ifdef LEARN
    const double drifted = EXPECTED + 20;
    nnt_online *online = nnt_online_create(model, NULL, NULL, 0, &err);
    for (int i = 0; i < 100; i++) nnt_online_learn(online, row, 3, &drifted, 1, &err);
    nnt_online_predict(online, row, 3, &y, 1, &err);
    right = right && fabs(y - drifted) < 2;
#endif
    ask_host(WRITE_TEXT, (uintptr_t)err.message);
    return right && !err.status;
}

/* The emulator has loaded the data and cleared the rest. */
void reset(void) {
    *(volatile uint32_t *)0xe000ed88 |= 0xfU << 20; /* turns the FPU on */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the stack is no array that the compiler knows */
    volatile uint32_t *deepest = (uint32_t *)((uintptr_t)stack_top - 4 * STACK_WORDS);
    for (size_t i = 0; i < STACK_WORDS - 32; i++) deepest[i] = UNTOUCHED;
    const int right = work();
    while (*deepest == UNTOUCHED) deepest++;
    print_figure("heap", heap_used);
    print_figure("stack", (uintptr_t)stack_top - (uintptr_t)deepest);
    ask_host(LEAVE, right ? SUCCEEDED : FAILED);
}

static void fault(void) { ask_host(LEAVE, FAILED); }

__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {reset, fault, fault};
