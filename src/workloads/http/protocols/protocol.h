/* What a job speaks, and for gRPC the schema of its messages. */
#pragma once

#include "workloads/http/target.h"

/* How many of the job's slots are sure to share a connection. */
uint32_t lp_protocol_streams(const struct lp_job *job);

/* Checks what can be checked with no traffic. */
int lp_protocol_preflight(struct lp_http_inputs *inputs, const struct lp_job *job,
                          struct lp_error *err);
/* Sets the protocol, streams and schema of a target that has its origins. With `protocol: auto` or
 * gRPC's reflection it asks the server, on connections of its own. */
int lp_protocol_choose(struct lp_http_target *target, struct lp_http_inputs *inputs,
                       const struct lp_plan *plan, const struct lp_job *job, struct lp_error *err);
