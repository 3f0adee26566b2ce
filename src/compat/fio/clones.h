/* The plan's jobs for the clones of one fio section: a single job with a shard for each clone where
 * their files allow it, else a job each; and that again for each name in a list of files. */
#pragma once

#include "compat/fio/requests.h"
#include "compat/fio/sections.h"

/* What becomes of the files that the jobs make. */
enum lp_fio_files {
    LP_FIO_FILES_SCRATCH,
    LP_FIO_FILES_KEPT,      /* Under fio's names. */
    LP_FIO_FILES_READ_ONLY, /* None is made, and none is written. */
};

/* What the files of one section are worked out from. */
struct lp_fio_layout {
    const struct lp_fio_section *section;
    uint64_t least_bytes;    /* Of a request. */
    uint32_t file_count;     /* The names that `filename` lists, each of which gets a job. */
    uint32_t files_each;     /* The files of such a job's shard, by `nrfiles`. */
    struct lp_node *planned; /* A map, added to: the size that earlier sections give each path. */
    enum lp_fio_files files;
    bool only_checks; /* It verifies what it reads, and writes nothing. */
};

/* Sets the two counts. */
void lp_fio_files_count(struct lp_fio_layout *layout);

struct lp_fio_clones {
    struct lp_fio_layout layout;
    struct lp_fio_requests requests;
    uint32_t first_shard, count;
    uint32_t first_number; /* Among all the clones of the run, from 1. */
};

/* Whether the files are more than the depth can be divided among, and so are used one after
 * another. */
static inline bool lp_fio_clones_take_turns(const struct lp_fio_clones *clones)
{
    return clones->requests.depth < clones->layout.file_count;
}

/* Appends to `jobs` those for one of the clones' files. They lack `name` and `after`. */
int lp_fio_clones_add_jobs(const struct lp_fio_clones *clones, uint32_t file_index,
                           struct lp_node *jobs, struct lp_error *err);
