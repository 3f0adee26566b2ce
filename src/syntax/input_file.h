/* Opening an input by its name, and remembering that it was read. On the main thread only. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A descriptor for the caller to close, or a negative errno. "-" is standard input. */
int lp_input_file_open(const char *path, struct lp_error *err);
/* For messages: the path itself, or "standard input". */
const char *lp_input_file_name(const char *path);
/* Says so and gives -EINVAL. */
int lp_input_file_too_large(const char *name, size_t limit_bytes, struct lp_error *err);
bool lp_input_file_was_opened(const char *path);
