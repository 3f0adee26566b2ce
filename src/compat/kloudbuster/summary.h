/* Reads a result that KloudBuster, or `longpole kloudbuster --json`, wrote. */
#pragma once

#include "base/error.h"
#include "compat/kloudbuster/summary_model.h"

/* `summary` starts zeroed, and is the caller's to release even after an error. */
int lp_kb_summary_read(const char *path, struct lp_kb_summary *summary, struct lp_error *err);
