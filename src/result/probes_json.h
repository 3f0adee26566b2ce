/* A result's `probes` list, which is left out where the plan had none. */
#pragma once

#include "result/probe_records.h"
#include "text/json/cursor.h"

void lp_probes_json_write(json_t *root, const struct lp_probe_records *records);
/* `records` starts zeroed, and is the caller's to release even after an error. */
void lp_probes_json_read(struct lp_cursor root, struct lp_probe_records *records);
