/* What one line of a log says: that a call began, that it ended, or how long it took. */
#pragma once

#include "scale/readers/log/prefix.h"
#include "scale/readers/options.h"
#include "scale/readers/pattern.h"

enum lp_log_event_kind {
    LP_LOG_NOTHING,
    LP_LOG_MALFORMED, /* It has the tag, but not the syntax. */
    LP_LOG_ENTRY,
    LP_LOG_EXIT, /* With a `duration`, it needs no entry. */
};

/* What a line of Neutron's L3 agent says of the router that is its key. */
enum lp_log_router {
    LP_ROUTER_NONE,
    LP_ROUTER_UPDATED,
    LP_ROUTER_DELETED,
};

/* Borrows from the line. A part that the line lacks is empty. */
struct lp_log_event {
    enum lp_log_event_kind kind;
    struct lp_slice name, key, scale, time, duration, unit;
    unsigned level; /* 2 for "instrument2:". A higher one lies deeper. */
    enum lp_log_router router;
};

/* The patterns that lines are tried against. */
struct lp_log_rules {
    struct lp_log_rule *rules;
    size_t count;
    bool tagged; /* Whether "instrument:" lines count. */
    struct lp_pattern *key, *scale;
};

/* The user's patterns, or else the built-in ones; with `tagged_only`, not Neutron's. Call
 * lp_log_rules_done() on the zeroed struct in any case. */
int lp_log_rules_init(struct lp_log_rules *rules, const struct lp_timings_options *options,
                      bool tagged_only, struct lp_error *err);
void lp_log_rules_done(struct lp_log_rules *rules);

/* Fails only where a pattern backtracks without end. */
int lp_log_event_read(const struct lp_log_rules *rules, struct lp_slice line,
                      struct lp_log_event *out, struct lp_error *err);
/* Whether the text has something that the built-in rules look for. */
bool lp_log_has_events(struct lp_slice text);

/* The default syntax: "instrument2: enter NAME key=K scale=N". */
bool lp_log_has_tag(struct lp_slice text);
/* Leaves `event` alone for a line without the tag. */
void lp_log_read_tagged(struct lp_slice line, struct lp_log_event *event);
