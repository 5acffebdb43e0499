/* The threads of a block, as fibers that take turns from one barrier to the next.
 *
 * swapcontext makes a system call, so it only starts a fiber, and jumps do the rest. The fortified longjmp would refuse
 * to change stacks. */
#undef _FORTIFY_SOURCE
#include "inside.h"

#include <setjmp.h>
#include <ucontext.h>

enum { HOME = MOST_THREADS, STACK = (32 << 10) + 320 /* which spreads the stacks over the cache */ };

static jmp_buf places[MOST_THREADS + 1];
static unsigned born, turn = HOME, waiting, barriers;
static int straight; /* the first thread met no barrier, so the others need no fibers */

static struct {
    launch *block;
    void (*kernel)(void **parameters);
    void **parameters;
    int backwards;
} job;

static void go_to(unsigned next) {
    if (_setjmp(places[turn])) return;
    turn = next;
    _longjmp(places[next], 1);
}

static void become(unsigned thread) {
    job.block->thread.x = job.backwards ? job.block->threads.x - 1 - thread : thread;
}

static void pass_on(void) {
    go_to(!straight && turn + 1 < job.block->threads.x ? turn + 1 : HOME);
    become(turn);
}

static void barrier(void) {
    barriers++;
    waiting++;
    if (!straight) pass_on();
}

static void live(void) {
    go_to(HOME);
    for (become(turn);; pass_on()) {
        job.kernel(job.parameters);
        straight = !turn && !barriers;
        for (unsigned thread = 1; straight && thread < job.block->threads.x; thread++) {
            become(thread);
            job.kernel(job.parameters);
        }
    }
}

static void bear(void) {
    static char stacks[MOST_THREADS][STACK];
    static ucontext_t context;
    if (getcontext(&context)) abort();
    context.uc_stack.ss_sp = stacks[born];
    context.uc_stack.ss_size = STACK;
    makecontext(&context, live, 0);
    if (_setjmp(places[HOME])) return;
    turn = born++;
    setcontext(&context);
}

int run_block(launch *block, void (*kernel)(void **parameters), void **parameters, int backwards) {
    while (born < block->threads.x) bear();
    job.block = block;
    job.kernel = kernel;
    job.parameters = parameters;
    job.backwards = backwards;
    block->barrier = barrier;
    barriers = 0;
    straight = 0;
    do {
        waiting = 0;
        go_to(0);
    } while (waiting == block->threads.x && !straight);
    if (waiting) born = 0; /* some are stuck in the kernel */
    return !waiting;
}
