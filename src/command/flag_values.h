/* Kinds of value that the flags of several commands take. */
#pragma once

#include "command/arguments.h"
#include "text/locale.h"

/* The number as a new string, with `unit` after it if it has none of its own. */
char *lp_flag_with_unit(const char *text, const char *unit);
/* A time, of which a bare number is seconds. */
int lp_flag_time_read(const char *text, double *out_ns, struct lp_error *err);
/* --unit: "ms", or a multiple such as "10us". Without the flag, `out_ns` is left alone. */
int lp_flag_unit_read(const struct lp_arguments *arguments, uint64_t *out_ns, struct lp_error *err);
/* The KEY=VALUE of --set. The key and the value, which is YAML, are the caller's. */
int lp_flag_assignment_read(const char *text, char **out_key, struct lp_node **out_value,
                            struct lp_error *err);

/* --date-order and --decimal. */
extern const struct lp_flag lp_locale_flags[];
struct lp_locale lp_locale_from(const struct lp_arguments *arguments);
