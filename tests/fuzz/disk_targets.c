/* The keys of disk jobs that have a syntax of their own, and what `verify` reads from a disk. */
#include <stdlib.h>
#include <string.h>

#include "plan/plan.h"
#include "targets.h"
#include "workloads/disk/offsets.h"
#include "workloads/disk/verify.h"

#define EXTENT_BYTES (UINT64_C(1) << 20)

static struct lp_error err;

static void draw_requests(const struct lp_job *job)
{
    struct lp_random random = {1};
    LP_AUTO(lp_offsets_done) struct lp_offsets_state offsets;
    lp_offsets_init(&offsets, job, EXTENT_BYTES, &random);
    for (int i = 0; i < 100; i++) {
        uint32_t size = (uint32_t)job->block_bytes;
        uint64_t offset = lp_offsets_next(&offsets, 0, &size, &random);
        assert(offset + size <= EXTENT_BYTES && offset % job->block_bytes == 0);
        lp_priorities_draw(&lp_disk_keys(job)->priorities, i % 2, size, &random);
    }
}

/* The text is tried as the value of each key. */
static void fuzz_disk_keys(struct lp_slice bytes)
{
    static const char *const keys[] = {"zones",  "sequence",     "priority",
                                       "steady", "priority_mix", "data_pattern"};
    LP_AUTO(lp_freep) char *text = fuzz_text(bytes);
    for (size_t i = 0; i < LP_COUNT(keys); i++) {
        LP_AUTO(lp_node_freep) struct lp_node *root = lp_node_new(LP_NODE_MAP, "fuzz");
        struct lp_node *job =
            lp_node_append(lp_node_put(root, "jobs", lp_node_new(LP_NODE_LIST, "fuzz")),
                           lp_node_new(LP_NODE_MAP, "fuzz"));
        lp_node_put(job, "name", lp_node_string("a", "fuzz"));
        lp_node_put(job, "type", lp_node_string("randwrite", "fuzz"));
        lp_node_put(job, keys[i], lp_node_string(text, "fuzz"));
        LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
        if (lp_plan_read(root, 2, &plan, &err) == 0)
            draw_requests(plan.jobs);
    }
}

/* Whatever a record holds, a block that is newer than any entry passes. */
static void fuzz_verify_record(struct lp_slice bytes)
{
    LP_AUTO(lp_freep) char *path = fuzz_named_file("record", bytes);
    LP_AUTO(lp_write_log_done) struct lp_write_log log;
    lp_write_log_init(&log, 4096, 8192, 4096, true);
    if (lp_verify_record_open(path, &log.record, &err) < 0 || lp_write_log_load_record(&log) < 0)
        return;
    lp_verify_record_end(&log.record);
    uint64_t blocks[8192 / sizeof(uint64_t)];
    lp_verify_stamp(blocks, sizeof blocks, 4096, UINT64_MAX);
    assert(lp_write_log_check(&log, blocks, 4096, sizeof blocks, &err) == 0);
    lp_verify_stamp(blocks, sizeof blocks, 4096, 1);
    lp_write_log_check(&log, blocks, 4096, sizeof blocks, &err);
}

/* The bytes are XORed into a sector, which then passes only if they changed nothing. */
static void fuzz_verify_block(struct lp_slice bytes)
{
    uint64_t sector[LP_SECTOR_BYTES / sizeof(uint64_t)];
    lp_verify_stamp(sector, sizeof sector, 4096, 7);
    bool is_changed = false;
    for (size_t i = 0; i < LP_MIN(bytes.size, sizeof sector); i++) {
        ((unsigned char *)sector)[i] ^= (unsigned char)bytes.data[i];
        is_changed |= bytes.data[i] != 0;
    }
    assert((lp_verify_check(sector, sizeof sector, 4096, 7, &err) < 0) == is_changed);
}

const struct fuzz_target fuzz_disk_targets[] = {
    {"disk_keys", fuzz_disk_keys},
    {"verify_record", fuzz_verify_record},
    {"verify_block", fuzz_verify_block},
    {0},
};
