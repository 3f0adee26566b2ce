/* Calls linked from the top down, and cut into runs: each a top-level call with what it called. */
#pragma once

#include "scale/readers/calls.h"

struct lp_call_link {
    uint32_t first_child, next_sibling; /* LP_NO_CALL for none. */
    bool reached;                       /* False for a call in a cycle, or under one. */
    double scale;                       /* Its own, inherited, or that of all its children. */
};

struct lp_call_tree {
    struct lp_call_link *links; /* One for each call. */
    uint32_t *runs;             /* The top-level calls, earliest first. */
    size_t run_count;
};

/* With `by_scale`, the calls' own scales are used, and may start runs. */
struct lp_call_tree lp_call_tree_build(const struct lp_calls *calls, bool by_scale);
void lp_call_tree_done(struct lp_call_tree *tree);

/* The call's time less the union of its children's; NAN if one of them is faulty. */
double lp_call_own_s(const struct lp_calls *calls, const struct lp_call_tree *tree, uint32_t call);
