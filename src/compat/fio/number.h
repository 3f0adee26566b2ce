/* Numbers as fio spells them. Where fio would stop at a character and drop the rest, as in "1.5g",
 * these refuse. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A count or a size: "32", "0x1000", "4k", "1GiB", or arithmetic such as "(2 * 4k)". "k" and "kb"
 * are `kb_base`, which is 1024 or 1000, and "kib" is the other of the two. */
int lp_fio_number_parse(const char *text, uint64_t kb_base, uint64_t *out, struct lp_error *err);
/* A time: "30", "500ms", "2m". A number with no unit counts `bare_ns`. */
int lp_fio_number_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns,
                             struct lp_error *err);
