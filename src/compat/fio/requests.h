/* What each clone of a fio section asks for, whatever file it works on: sizes, mix, depth, rate,
 * offsets and syncs. */
#pragma once

#include "compat/fio/sections.h"

struct lp_fio_requests {
    struct lp_node *job; /* Owned: the keys that all jobs made from the section share. */
    uint64_t least_bytes;
    uint64_t depth;
    bool reads, writes;      /* By its `rw`, whatever the mix. */
    bool trims_first;        /* Before each write, which doubles its requests. */
    double least_per_second; /* Of a clone, if it has a least_rate_line. */
    const struct lp_node *least_rate_line;
    double per_second;               /* 0 in a closed loop. */
    const struct lp_node *rate_line; /* Borrowed. */
};

/* "create", "stat" or "unlink" if the section's engine works on small files, else NULL. */
const char *lp_fio_small_file_op(const struct lp_fio_section *section);

int lp_fio_requests_read(const struct lp_fio_section *section, struct lp_fio_requests *out,
                         struct lp_warnings *warnings, struct lp_error *err);
void lp_fio_requests_done(struct lp_fio_requests *requests);
