/* The request sizes of a fio section in one direction, from bssplit, bsrange or bs. */
#pragma once

#include "compat/fio/sections.h"

struct lp_fio_sizes {
    struct lp_node *node; /* Owned: a value for `reqsize`. */
    uint64_t least_bytes;
    double mean_bytes;
};

int lp_fio_sizes_read(const struct lp_fio_section *section, enum lp_fio_direction way,
                      struct lp_fio_sizes *out, struct lp_error *err);
