/* A container's limits on threads and memory, and how messages give amounts of memory. */
#include "base/machine.h"
#include "base/text.h"
#include "support/fits.h"

static void check_amounts(double a, double b, const char *want_a, const char *want_b) {
    char text[NNTI_BYTES_SIZE];
    if (CHECK_TEXT(nnti_format_bytes(text, a, b), want_a)) CHECK(strcmp(text, want_a) == 0);
    if (CHECK_TEXT(nnti_format_bytes(text, b, a), want_b)) CHECK(strcmp(text, want_b) == 0);
}

static void amounts_have_units_and_the_digits_to_differ(void) {
    nnt_error err = {0};
    check_amounts(19046063360, 1.9e10, "19.05 GB", "19 GB");
    check_amounts(32e9 + 1, 32e9, "32.000000001 GB", "32 GB");
    check_amounts(999, 0, "999 bytes", "0 bytes");
    check_amounts(1234, 56789012, "1.23 kB", "56.8 MB");
    check_amounts(999600, 1e6, "0.9996 MB", "1 MB");
    check_amounts(4.5e12, 3e38, "4.5 TB", "3e+20 EB");
    fail_allocation(1);
    CHECK(!nnti_alloc(300000, 8, &err) && CHECK_ERROR(&err, NNT_ERROR_MEMORY, "out of memory: 2.4 MB are needed"));
}

#ifdef __linux__
#include "support/containers.h"

/* The amounts from the process's own group upwards, as "2 1.5". */
static void check_quotas(nnti_resource resource, const char *want) {
    nnti_quota quotas[NNTI_MOST_QUOTAS];
    char text[200] = "";
    for (size_t i = 0, at = 0, count = nnti_list_quotas(resource, quotas); i < count; i++)
        at += nnti_format(text + at, sizeof text - at, "%s%.17g", i ? " " : "", quotas[i].amount);
    if (CHECK_TEXT(text, want)) CHECK(strcmp(text, want) == 0);
}

static void the_limits_of_every_group_above_count(void) {
    const size_t processors = nnti_processors();
    enter_container("nested", "0::/pods/a pod/box:1\n");
    put_system_file("/sys/fs/cgroup/pods/a pod/box:1/cpu.max", "400000 100000\n");
    put_system_file("/sys/fs/cgroup/pods/a pod/box:1/memory.max", "max\n");
    put_system_file("/sys/fs/cgroup/pods/a pod/cpu.max", "max 100000\n");
    put_system_file("/sys/fs/cgroup/pods/a pod/memory.max", "67108864\n");
    put_system_file("/sys/fs/cgroup/pods/cpu.max", "75000 50000\n");
    put_system_file("/sys/fs/cgroup/pods/memory.max", "134217728\n");
    put_system_file("/sys/fs/cgroup/pods/other/cpu.max", "1000 100000\n");
    check_quotas(NNTI_PROCESSOR_TIME, "4 1.5");
    check_quotas(NNTI_MEMORY_BYTES, "67108864 134217728");
    CHECK(nnti_processors() == nnti_min(processors, 2) && nnti_memory() == 67108864);
    leave_container();
}

/* Version 1 has a hierarchy for each set of controllers, and may have version 2's beside them. */
static void version_1_is_read_too(void) {
    const double memory = nnti_memory();
    enter_container("old", "7:cpuset:/other\n5:cpuacct,cpu:/job\n4:memory:/job/step\n1:name=systemd:/other\n0::/\n");
    put_system_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put_system_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put_system_file("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "10000\n");
    put_system_file("/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "50000\n");
    put_system_file("/sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "70000\n");
    put_system_file("/sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "10000\n");
    put_system_file("/sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n"); /* no limit */
    check_quotas(NNTI_PROCESSOR_TIME, "0.2");
    CHECK(nnti_processors() == 1 && nnti_memory() == memory);
    put_system_file("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "33554432\n");
    CHECK(nnti_memory() == 33554432);
    leave_container();
}

/* With a namespace of its own the path is "/". Without one it is the host's, which the container cannot see. */
static void a_containers_own_group_may_be_the_top(void) {
    static const char *const groups[] = {"0::/\n", "0::/system.slice/docker-1f.scope\n", "3:cpu,cpuacct:/docker/1f\n"};
    for (size_t i = 0; i < NNTI_COUNT(groups); i++) {
        enter_container("top", groups[i]);
        put_system_file("/sys/fs/cgroup/cpu.max", "250000 100000\n");
        put_system_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
        put_system_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
        check_quotas(NNTI_PROCESSOR_TIME, i < 2 ? "2.5" : "3");
    }
    leave_container();
}

static void odd_files_set_no_limit(void) {
    static const char *const texts[] = {"", "\n", "100000", "100000 ", "100000 0\n", "0 100000\n", "x y\n"};
    char deep[3000] = "junk\n:\n2:cpu\n0::";
    for (size_t at = strlen(deep); at + 3 < sizeof deep; at += 2) memcpy(deep + at, "/a", 3);
    enter_container("odd", deep);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        put_system_file("/sys/fs/cgroup/cpu.max", texts[i]);
        check_quotas(NNTI_PROCESSOR_TIME, "");
    }
    put_system_file("/sys/fs/cgroup/cpu.max", "100000 100000\n");
    check_quotas(NNTI_PROCESSOR_TIME, "1");
    leave_container();
}

static void training_keeps_within_the_limits(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(MOST_ROWS, 1, &err);
    enter_container("small", "0::/\n");
    put_system_file("/sys/fs/cgroup/cpu.max", "50000 100000\n");
    put_system_file("/sys/fs/cgroup/memory.max", "4000000\n");
    for (int threads = 1; threads <= 3; threads += 2) {
        nnt_model *model = fit(data, threads > 1 ? "algorithm=lm epochs=1 threads=3" : "algorithm=lm epochs=1", &err);
        CHECK(CHECK_OK(&err) && report_of(model)->threads == threads);
        nnt_model_free(model);
    }
    CHECK(!start(data, "algorithm=lm hidden=300", &err));
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, " MB for 1201 weights and 1700 residuals, and may have 3 MB;");
    CHECK(!start(data, "algorithm=ekf hidden=400 streams=2", &err));
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, " MB, and may have 3 MB;");
    leave_container();
    nnt_trainer_free(start(data, "algorithm=lm hidden=300", &err));
    CHECK_OK(&err);
    nnt_data_free(data);
}
#endif

int main(void) {
    RUN(amounts_have_units_and_the_digits_to_differ);
#ifdef __linux__
    RUN(the_limits_of_every_group_above_count);
    RUN(version_1_is_read_too);
    RUN(a_containers_own_group_may_be_the_top);
    RUN(odd_files_set_no_limit);
    RUN(training_keeps_within_the_limits);
#endif
    return finish();
}
