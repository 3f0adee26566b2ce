/* A file that lines are added to by a thread of its own, so that a disk or a pipe that stalls holds
 * up nobody before the file is closed. */
#pragma once

#include "base/error.h"

struct lp_line_file;

/* Empties the file. Lines wait in memory until lp_line_file_start() or the close. A pipe that
 * has no reader within a few seconds is -EINVAL. */
int lp_line_file_open(const char *path, struct lp_line_file **out, struct lp_error *err);
void lp_line_file_start(struct lp_line_file *file);
/* Adds the newline. Any thread may call it. */
void lp_line_file_add(struct lp_line_file *file, const char *line);
/* Waits until all is written, or after a signal until the reader stalls, and fails if any was not.
 * Accepts NULL. */
int lp_line_file_close(struct lp_line_file *file, struct lp_error *err);
