/* Runs a grow plan's entries for one item, and records each as a call. */
#pragma once

#include "providers/openstack/operations.h"
#include "scale/grow/plan.h"
#include "scale/readers/calls.h"

/* What is remembered of an entry. */
struct lp_grow_memory {
    bool acted;     /* For the item being added, or in setup: it succeeded, or was cut off. */
    bool unwatched; /* Its output has no line that is timed by its arrival. */
};

/* What lasts from item to item. */
struct lp_grow_bench {
    const struct lp_grow_plan *plan;
    struct lp_timings_reading *reading;
    struct lp_openstack_session *session;
    struct lp_grow_memory *memories; /* By the entries' numbers. */
    char **shared;                   /* The values below the plan's shared_count. */
    char *last_words;                /* The end of what the first command to fail wrote. */
    /* Only a command can leave something unseen. What a built-in operation does not remove, the end
     * of the session does, or else reports. */
    uint64_t failed_commands;
};

/* One pass over a list of entries. */
struct lp_grow_pass {
    struct lp_grow_bench *bench;
    uint32_t n; /* 0 outside an item. */
    char **own; /* The item's values, by the same numbers as the shared ones. */
    double scale;
    /* It takes things away: a failure or Ctrl-C does not end it. */
    bool undoing;
    /* What it takes away was only half made: entries with nothing to undo are skipped. */
    bool partial;
    bool untimed;
};

/* The first failure is described, with the entry's name; Ctrl-C gives -EINTR. */
int lp_grow_pass_run(const struct lp_grow_pass *pass, const struct lp_grow_entry *entries,
                     size_t count, struct lp_error *err);
