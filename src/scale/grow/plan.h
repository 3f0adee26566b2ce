/* The plan of `longpole grow`: commands that add item n, and commands that remove it.
 * docs/scale.md is its manual. A plan borrows from the document that it was read from. */
#pragma once

#include "base/interner.h"
#include "base/keys.h"
#include "providers/kubernetes/operations.h"

#define LP_GROW_CONTROL "control"

extern const struct lp_key lp_grow_keys[], lp_grow_entry_keys[];

struct lp_grow_entries {
    struct lp_grow_entry *items;
    size_t count;
};

/* Exactly one of `run`, `openstack`, `kubernetes` and `steps` is set. */
struct lp_grow_entry {
    const char *name;
    const struct lp_node *run, *openstack, *kubernetes, *with, *steps;
    const char *save;
    const char *undoes;
    uint64_t timeout_ns; /* 0 is the plan's. */

    struct lp_grow_entries children;
    uint32_t number;                    /* Below the plan's entry_count. */
    const struct lp_grow_entry *undone; /* What `undoes` names. */
};

/* In the order they run. */
enum lp_grow_phase {
    LP_GROW_SETUP,
    LP_GROW_ADD,
    LP_GROW_REMOVE,
    LP_GROW_TEARDOWN,
    LP_GROW_PHASES,
};

struct lp_grow_plan {
    const char *name;
    const char *items;
    uint32_t count;
    uint64_t budget_ns; /* 0 to stop at `count`. */
    uint32_t max_count;
    uint64_t timeout_ns;
    bool isolate;
    const char *cloud;
    const char *kubeconfig, *context, *namespace;
    const struct lp_node *setup, *add, *remove, *teardown, *control, *labels;

    struct lp_grow_entries phases[LP_GROW_PHASES];
    struct lp_grow_entry no_op; /* Its `run` is NULL where the plan has no control. */
    struct lp_node *default_no_op;
    uint32_t entry_count;
    bool uses_openstack, uses_kubernetes;
    struct lp_node *in_namespace; /* A map of the kubernetes operations that name no other. */
    /* "n", "run_id", then the saved names. Those below `shared_count` are not an item's own. */
    struct lp_interner values;
    uint32_t shared_count;
};

enum {
    LP_GROW_VALUE_N,
    LP_GROW_VALUE_RUN_ID,
};

/* Call lp_grow_plan_done() on the zeroed plan afterwards, whether or not this succeeds. */
int lp_grow_plan_read(const struct lp_node *document, struct lp_grow_plan *plan,
                      struct lp_error *err);
void lp_grow_plan_done(struct lp_grow_plan *plan);
struct lp_kube_needs lp_grow_plan_cluster(const struct lp_grow_plan *plan);
/* The resolved plan as a new document, without secrets. */
struct lp_node *lp_grow_plan_write(const struct lp_grow_plan *plan);

/* The first entry of that name, at any depth, or NULL. */
const struct lp_grow_entry *lp_grow_entries_find(struct lp_grow_entries entries, const char *name);
