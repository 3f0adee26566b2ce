/* The files that disk jobs work on, from the first check to the last step. A job has one file,
 * shared by its shards and as large as its largest step needs. The file has no name, so nothing
 * can be overwritten, and nothing is left however the process ends. */
#pragma once

#include <sys/types.h>

#include "base/progress.h"
#include "model/plan.h"

struct lp_storage_file {
    char *job;
    char *path;    /* Of its directory, or of the user's own file. */
    bool borrowed; /* The user's own, and only read. */
    dev_t device;
    uint64_t size_bytes;
    bool buffered;         /* Some step goes through the page cache. */
    uint64_t direct_bytes; /* The least aligned size that some step reads or writes directly. */
    char *direct_place;
    int fd;
};

struct lp_storage {
    struct lp_storage_file *files;
    size_t count;
};

void lp_storage_done(struct lp_storage *storage);

int lp_storage_survey(struct lp_storage *storage, const struct lp_plan *plan,
                      const struct lp_job *job, struct lp_error *err);
void lp_storage_describe(const struct lp_storage *storage, FILE *out);
int lp_storage_prepare(struct lp_storage *storage, struct lp_progress *progress,
                       struct lp_error *err);

/* NULL if the job was not surveyed with this storage. */
struct lp_storage_file *lp_storage_find(const struct lp_storage *storage,
                                        const struct lp_plan *plan, const struct lp_job *job);
/* How much of the file the job uses. */
uint64_t lp_storage_extent(const struct lp_storage_file *file, const struct lp_job *job);
