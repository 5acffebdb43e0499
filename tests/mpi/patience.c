/* Preloaded under MPICH where there are more ranks than cores. Its ranks poll UCX without ever yielding, so each
 * message would wait out a whole time slice of the scheduler. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker) {
    static unsigned (*progress)(void *worker);
    if (!progress) *(void **)&progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
    const unsigned events = progress(worker);
    if (!events) sched_yield();
    return events;
}
