/* An access log or a HAR file, checked to its end and made ready to send: filtered, sorted, timed
 * and grouped. The file is read once, so it may be a pipe or a log that is still growing. */
#pragma once

#include "workloads/http/replay/patterns.h"
#include "workloads/http/replay/spool.h"

/* Lists with commas between the names, in any letter case. NULL keeps all. */
struct lp_recording_filter {
    const char *methods;
    const char *hosts; /* A request that names no host is kept. */
};

struct lp_recording {
    /* A record's time counts from the first, and its label is its group. */
    struct lp_spool *spool;
    uint64_t count;
    uint64_t length_ns; /* Later than the last record. */
    char *groups[LP_REPLAY_GROUPS_MAX];
    uint32_t group_count;
    bool has_many_hosts;
    struct {
        uint64_t ns, line; /* The line of the request that ends it. */
    } longest_gap;
    struct {
        uint64_t count, first_line;
    } omitted[LP_REPLAY_OMISSIONS];
};

/* With `bytes`, those stand for the file and no file system is used. A recording with nothing to
 * send is an error. */
int lp_recording_read(const char *path, const struct lp_slice *bytes,
                      const struct lp_recording_filter *filter, struct lp_recording *out,
                      struct lp_error *err);
void lp_recording_done(struct lp_recording *recording);
/* "2 not in the log's format (first at line 7), ...", new; NULL if nothing was left out. */
char *lp_recording_omissions(const struct lp_recording *recording);
