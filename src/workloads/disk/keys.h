/* The rules of the keys of a job that works on storage. */
#pragma once

#include "plan/job.h"

/* Fills in the defaults that depend on other keys, and checks. */
int lp_job_disk_finish(struct lp_job *job, struct lp_error *err);
/* Removes from the job's resolved map the defaults that mean nothing for it. */
void lp_job_disk_trim(const struct lp_job *job, struct lp_node *map);

/* The largest request, and the largest size that divides every request and offset. */
uint64_t lp_job_largest_request(const struct lp_job *job);
uint64_t lp_job_block(const struct lp_job *job);
/* Where in the file the job's shard number `index` starts. */
uint64_t lp_job_start_offset(const struct lp_job *job, uint32_t index);
