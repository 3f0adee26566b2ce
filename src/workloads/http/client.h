/* The HTTP workload on a shard. These are hooks of workload.h. */
#pragma once

#include "engine/workload.h"

void lp_http_need(const struct lp_flow *flow, struct lp_io_needs *needs);
void lp_http_open(struct lp_flow *flow, void *buffers);
bool lp_http_get_ready(struct lp_flow *flow);
void lp_http_send(struct lp_flow *flow, struct lp_request *request);
void lp_http_cancel(struct lp_flow *flow, struct lp_request *request);
void lp_http_collect(const struct lp_flow *flow, struct lp_row *row);
void lp_http_close(struct lp_flow *flow);
