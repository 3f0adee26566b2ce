/* Manual pages. */
#pragma once

#include "base/error.h"

/* Writes longpole.1, a page for each command and longpole-plan.5 into a folder that exists. */
int lp_man_write_all(const char *folder, struct lp_error *err);
