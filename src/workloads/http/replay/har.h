/* HTTP Archives (HAR 1.1 and 1.2), as browsers and proxies save them, read an entry at a time. */
#pragma once

#include "text/stream.h"
#include "workloads/http/replay/record.h"

/* Gets each entry in the file's order. Its `target` is the whole URL, and `omission` says if it
 * is not to be sent. An error ends the reading. */
typedef int lp_har_visit(void *context, const struct lp_replay_record *record,
                         enum lp_replay_omission omission, struct lp_error *err);

int lp_har_read(struct lp_stream *stream, lp_har_visit *visit, void *context, struct lp_error *err);
