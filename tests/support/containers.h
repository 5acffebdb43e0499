/* Stand-ins for the files in which Linux gives a container's limits.
 *
 * The lines of /proc/self/cgroup are as in the manual page cgroups(7). The kernel's
 * Documentation/admin-guide/cgroup-v2.rst gives cpu.max, and its scheduler/sched-bwc.rst gives cpu.cfs_quota_us,
 * cpu.cfs_period_us and how a parent's quota holds its children. */
#ifndef CONTAINERS_H
#define CONTAINERS_H

#include "harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static inline void put_system_file(const char *name, const char *text) {
    char path[2048];
    (void)snprintf(path, sizeof path, "%s%s", system_root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = 0;
        (void)mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    CHECK(fputs(text, file) >= 0);
    CHECK(fclose(file) == 0);
}

/* Starts a system of that name, in which the process belongs to these groups. */
static inline void enter_container(const char *name, const char *groups) {
    (void)snprintf(system_root, sizeof system_root, "%s", scratch_path(name));
    put_system_file("/proc/self/cgroup", groups);
}

static inline void leave_container(void) { (void)snprintf(system_root, sizeof system_root, "no such folder"); }

#endif
