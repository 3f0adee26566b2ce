/* The name of a Google Benchmark run: "Family<4, 8>/64/size:16/threads:2/manual_time". */
#pragma once

#include <stdint.h>

#include "base/slice.h"

#define LP_BENCHMARK_ARGUMENTS_MAX 16

struct lp_benchmark_argument {
    struct lp_slice text, label; /* "size:16" and "size"; the label may be empty. */
    double value;
};

/* Borrows from the name. */
struct lp_benchmark_name {
    struct lp_slice family; /* All before the first argument or setting. */
    struct lp_benchmark_argument arguments[LP_BENCHMARK_ARGUMENTS_MAX];
    size_t count;
};

/* Settings of the measurement, such as "repeats:3", are dropped; "threads:2" is an argument. */
struct lp_benchmark_name lp_benchmark_name_split(struct lp_slice name);
/* The argument with that label, or for "arg2" the second; -1 if there is none. */
int lp_benchmark_name_find(const struct lp_benchmark_name *name, const char *label);
/* A new string: the family, and each argument whose bit is set in `kept`. */
char *lp_benchmark_name_join(const struct lp_benchmark_name *name, uint32_t kept);
/* Whether it ends as a row of statistics does; files from before 2019 have no other sign. */
bool lp_benchmark_name_is_aggregate(struct lp_slice name);
