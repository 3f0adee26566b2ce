/* The rules of an HTTP job's keys. */
#pragma once

#include "model/job.h"

int lp_job_http_check(const struct lp_job *job, struct lp_error *err);

size_t lp_job_header_count(const struct lp_job *job);
/* "Name: value", new, in whichever form the plan gave it. */
char *lp_job_header(const struct lp_job *job, size_t index);
