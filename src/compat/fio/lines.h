/* The lines of a fio job file, as in text/ini.h, after its two kinds of text expansion:
 * "include FILE", and the variables ${NAME}, $pagesize, $mb_memory and $ncpus. */
#pragma once

#include "base/node.h"
#include "result/result.h"
#include "text/input.h"

int lp_fio_lines_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err);
