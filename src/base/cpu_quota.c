#include "base/cpu_quota.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

struct text {
    char data[4096];
};

/* Empty if it cannot be read. */
static const char *read_file(const char *folder, const char *name, struct text *text)
{
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", folder, name);
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = fd < 0 ? 0 : read(fd, text->data, sizeof text->data - 1);
    text->data[LP_MAX(got, 0)] = '\0';
    return text->data;
}

static uint64_t counter_of(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    return at ? strtoull(at + strlen(name), NULL, 10) : 0;
}

/* No quota is "max" in version 2, and -1 in version 1. */
static void consider(const char *folder, bool is_v1, struct lp_cpu_quota *tightest)
{
    struct text text;
    char *rest = NULL;
    const long long quota_us =
        strtoll(read_file(folder, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", &text), &rest, 10);
    if (quota_us <= 0)
        return;
    const long long period_us =
        strtoll(is_v1 ? read_file(folder, "cpu.cfs_period_us", &text) : rest, NULL, 10);
    const double cpus = (double)quota_us / (double)period_us;
    if (period_us <= 0 || (tightest->cpus > 0 && cpus >= tightest->cpus))
        return;
    const char *figures = read_file(folder, "cpu.stat", &text);
    *tightest =
        (struct lp_cpu_quota){cpus, (uint64_t)period_us * LP_US, counter_of(figures, "nr_periods "),
                              counter_of(figures, "nr_throttled ")};
}

/* A container that has no cgroup namespace is told its group's full path, but has that group
 * mounted as the root. Going up from the full path covers both. */
static void walk_up(const char *root, bool is_v1, const char *group, struct lp_cpu_quota *tightest)
{
    LP_AUTO(lp_freep) char *mount = lp_format("%s/sys/fs/cgroup%s", root, is_v1 ? "/cpu" : "");
    LP_AUTO(lp_freep) char *folder = lp_format("%s%s", mount, strcmp(group, "/") == 0 ? "" : group);
    for (char *slash = NULL;; *slash = '\0') {
        consider(folder, is_v1, tightest);
        if (!(slash = strrchr(folder + strlen(mount), '/')))
            return;
    }
}

struct lp_cpu_quota lp_cpu_quota_read(const char *root)
{
    struct lp_cpu_quota tightest = {0};
    struct text text;
    read_file(root, "proc/self/cgroup", &text);
    for (char *rest = text.data, *line = NULL; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":") ?: "";
        LP_AUTO(lp_freep) char *list = lp_format(",%s,", controllers);
        if (line && (!*controllers || strstr(list, ",cpu,")))
            walk_up(root, *controllers, line, &tightest);
    }
    return tightest;
}
