#include "result/origin.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/journal.h"
#include "base/random.h"
#include "result/revision.h"

static char *cpu_model(void)
{
    FILE *info = fopen("/proc/cpuinfo", "re");
    if (!info)
        return NULL;
    char *model = NULL;
    char line[256];
    while (!model && fgets(line, sizeof line, info)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", strlen("model name")) == 0)
            model = lp_strndup(value + 2, strcspn(value + 2, "\n"));
    }
    fclose(info);
    return model;
}

char *lp_origin_time_text(time_t seconds)
{
    struct tm utc;
    char text[32];
    const bool fits =
        gmtime_r(&seconds, &utc) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &utc);
    return fits ? lp_strdup(text) : NULL;
}

void lp_origin_record(struct lp_result *result, const char *command)
{
    struct lp_origin *origin = &result->origin;
    struct utsname system;
    if (uname(&system) == 0) {
        origin->host = lp_strdup(system.nodename);
        origin->kernel = lp_format("%s %s %s", system.sysname, system.release, system.machine);
    }
    origin->cpu = cpu_model();
    origin->cpus = lp_cpus_usable();
    origin->build = lp_strdup("longpole " LP_VERSION);
    origin->command = lp_strdup(command);
    origin->commit = lp_revision_commit();
    origin->branch = lp_revision_branch();
    origin->runner = lp_revision_runner();
    origin->labels = lp_revision_labels();

    time_t now = time(NULL);
    struct tm utc;
    gmtime_r(&now, &utc);
    char text[32];
    origin->start_time = lp_origin_time_text(now);
    /* Ids sort by time; the tail keeps apart runs that start in the same second. */
    strftime(text, sizeof text, "%Y%m%d-%H%M%S", &utc);
    uint64_t tail = lp_random_derive(lp_clock_ns(CLOCK_REALTIME), (uint64_t)getpid());
    result->run_id = lp_format("%s-%06x", text, (unsigned)(tail & 0xffffff));
    lp_journal_set_run(result->run_id);
}
