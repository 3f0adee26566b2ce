/* Opening an input by its name, and remembering it for lp_input_was_read(). On the main thread
 * only. */
#pragma once

#include "base/error.h"

/* A descriptor for the caller to close, or a negative errno. "-" is standard input. */
int lp_input_file_open(const char *path, struct lp_error *err);
/* For messages: the path itself, or "standard input". */
const char *lp_input_file_name(const char *path);
/* Says so and gives -EINVAL. */
int lp_input_file_too_large(const char *name, size_t limit_bytes, struct lp_error *err);
