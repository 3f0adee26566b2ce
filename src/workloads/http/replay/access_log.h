/* Access logs in the common and combined formats of nginx and Apache. A line needs a time in
 * brackets and, after it, a quoted request followed by its status. Any other fields may stand
 * before, between and after those. */
#pragma once

#include "workloads/http/replay/record.h"

/* The record's `target` is the request's as it was sent, so may be a whole URL. The record borrows
 * `scratch` until the next call. */
enum lp_replay_omission lp_access_log_parse(struct lp_slice line, struct lp_buffer *scratch,
                                            struct lp_replay_record *out);
