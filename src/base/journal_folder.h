/* The folder that journals are kept in. journal.h declares what others need of it. */
#pragma once

#include <sys/stat.h>

#include "base/journal.h"

/* With its parents. `path` is changed, and put back. */
int lp_journal_make_folder(char *path, struct lp_error *err);
/* A journal says what to kill and delete, so nobody else may have been able to write it. */
int lp_journal_check_private(const struct stat *status, const char *path, struct lp_error *err);
