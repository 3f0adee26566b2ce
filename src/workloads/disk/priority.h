/* I/O priorities: the job's own, and those that some of its requests get instead. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/random.h"

#define LP_PRIORITY_RULES_MAX 32

struct lp_priority_rule {
    double share;
    uint32_t size_bytes; /* 0 for any. */
    uint16_t priority;
    bool for_reads, for_writes;
};

/* A priority is the kernel's number for it. Zeroed, all are left to the kernel. */
struct lp_priorities {
    uint16_t usual;
    uint32_t rule_count;
    struct lp_priority_rule rules[LP_PRIORITY_RULES_MAX];
};

/* CLASS, CLASS.LEVEL or CLASS.LEVEL.HINT. */
int lp_priority_parse(const char *text, uint16_t *out, struct lp_error *err);
/* OP/SIZE/PERCENT/PRIORITY, with colons between. */
int lp_priorities_parse_rules(const char *text, struct lp_priorities *out, struct lp_error *err);
uint16_t lp_priorities_draw(const struct lp_priorities *priorities, bool writes,
                            uint32_t size_bytes, struct lp_random *random);
