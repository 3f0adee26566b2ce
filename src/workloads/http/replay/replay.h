/* The source of an HTTP job with `replay`: a recording, sent at its own times to the job's URL. */
#pragma once

#include "workloads/http/source.h"

extern const struct lp_http_source lp_http_source_replay;

/* The recordings that a run has read, as a list; NULL is empty. */
struct lp_replay_file;

void lp_replay_describe(const struct lp_replay_file *files, FILE *out);
bool lp_replay_reads(const struct lp_replay_file *files, const char *path);
void lp_replay_release(struct lp_replay_file *files);
