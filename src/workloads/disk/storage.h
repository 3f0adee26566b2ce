/* The files and devices that disk jobs work on, from the first check to the last step. Each is as
 * large as its largest step needs, and is prepared once. */
#pragma once

#include "base/interner.h"
#include "workloads/disk/group.h"
#include "workloads/disk/layout.h"
#include "workloads/disk/volume.h"

enum lp_store_kind {
    LP_STORE_SCRATCH, /* Has no name: nothing is overwritten, and nothing can be left behind. */
    LP_STORE_NEW,     /* Gets its name once it is filled, and is kept. */
    LP_STORE_KEPT,    /* From an earlier run; refilled if it is short or has holes. */
    LP_STORE_GIVEN,   /* The user's own file, used as it is. */
    LP_STORE_DEVICE,
    LP_STORE_NULL,
};

/* Part of a store that is written so many times before the first step. */
struct lp_precondition {
    struct lp_extent extent;
    uint32_t passes;
};

struct lp_store {
    enum lp_store_kind kind;
    char *path;              /* Where it is, or would be if it had a name. */
    char *directory;         /* NULL unless a directory was the storage. */
    char *job;               /* The first to write to it, or else to use it. */
    struct lp_volume volume; /* Of the path if that exists, else of the directory. */
    int fd;
    bool is_replaced; /* It was the user's, and too short. */

    /* Over all steps. */
    uint64_t size_bytes;   /* Must exist before the load, */
    uint64_t fill_bytes;   /* and so much of it must hold data. */
    uint64_t append_bytes; /* May be appended; 0 where no bound was asked for. */
    bool read, written, appended, sized_ahead;
    bool buffered;         /* Some step goes through the page cache. */
    struct lp_data data;   /* To fill it with. */
    bool has_plain_writes; /* By a job without verify. */
    bool must_exist;       /* Unless a job writes it: one that only verifies has named it. */
    bool is_filled;        /* By this run. */
    bool fallocate, hint_ignored;
    uint64_t extent_hint_bytes;
    uint64_t direct_bits; /* Every size and offset of direct requests, ORed together. */
    char *direct_location;
    struct lp_precondition *preconditions;
    size_t precondition_count;
    char *record_path;     /* See verify_record.h; NULL if it needs none. */
    uint64_t record_grain; /* Divides the offset and size of every verified write. */
};

struct lp_storage {
    const struct lp_permissions *permissions;
    struct lp_store *stores;
    size_t count;
    struct lp_interner paths; /* Numbered as the stores are. */
    double memory_bytes;      /* Of this machine. */
    uint64_t descriptors;     /* At least as many as a step opens. */
    struct lp_group group;    /* The shards of the stage that is running. */
    bool is_used;             /* A job has run on it since it was prepared. */
};

void lp_storage_done(struct lp_storage *storage);

/* Notes what the job needs, and says what would stop it. Changes nothing on the machine. */
int lp_storage_preflight(struct lp_storage *storage, const struct lp_plan *plan,
                         const struct lp_job *job, struct lp_error *err);
/* The store for file `number` of a checked job's shard number `index`, and the bytes of it that the
 * shard covers. */
const struct lp_store *lp_storage_find(const struct lp_storage *storage, const struct lp_plan *plan,
                                       const struct lp_job *job, uint32_t index, uint32_t number,
                                       struct lp_extent *extent);

/* Before a step: a file of this run's that is not filled is made as it was before the first. */
int lp_storage_renew(const struct lp_store *store);

void lp_storage_describe(const struct lp_storage *storage, FILE *out);
/* Opens and fills what the preflight found to be needed. */
int lp_storage_prepare(struct lp_storage *storage, struct lp_progress *progress,
                       struct lp_error *err);
