/* The syntax of one line of a log: its prefix, its timestamp, and the entry, exit or duration
 * that it states. docs/input.md describes the forms. OpenStack's stock lines give these
 * operations:
 *
 * - `Starting router update for ID` and `Finished a router update` or `delete for ID`, with or
 *   without `Time elapsed:`: `router_update`, or `router_delete` for action 1.
 * - `Time-cost: call ... function NAME took 0.855s`: `NAME`, under the open call.
 * - Any other message with `Time elapsed: 1.2` (seconds) or `12 ms`: The message's first words.
 *
 * - `"GET /v2/ID/servers HTTP/1.1" status: 200 len: 1893 time: 0.247`, with or without the
 *   protocol: `GET /v2/{id}/servers`.
 * - `"GET /v2/ID/volumes HTTP/1.1" 200 1893 0.247`: The same.
 * - uWSGI's `GET /v3/ID/volumes => generated 9 bytes in 45 msecs`: The same.
 * - `Took 19.05 seconds to spawn the instance on the hypervisor`: The words after `to`, under
 *   `build instance` if that follows in the same request.
 *
 * Ids in a path become `{id}`, the query is dropped, and a request counts whatever its status.
 * These lines are not read from a log that has `instrument:` lines near its start. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "scale/readers/pattern.h"
#include "scale/readers/reading.h"
#include "text/timestamp.h"

/* What stands before a log line's message, in oslo.log's or journald's form:
 *
 *     2024-03-28 12:20:44.172 395 DEBUG neutron.agent [None req-67ae17a5-... user project] ...
 *     Mar 28 12:20:44.172534 host neutron-l3-agent[395]: DEBUG neutron.agent [-] ...
 *
 * A file's name or a container runtime's timestamp may come first. */

/* Borrows from the line. A part that the line lacks is empty. */
struct lp_log_prefix {
    bool has_timestamp;
    struct lp_timestamp timestamp;
    struct lp_slice process; /* "395" or "host neutron-l3-agent[395]:" */
    struct lp_slice request; /* "req-67ae17a5-...", or else the instance's id. */
};

struct lp_log_prefix lp_log_prefix_read(struct lp_slice line, enum lp_date_order order);
/* A timestamp with a time of day, or a number of seconds, as all of the text. */
bool lp_log_timestamp_parse(struct lp_slice text, enum lp_date_order order,
                            struct lp_timestamp *out);
/* The line without colour codes, and with plain spaces. If that changes it, the text is in *buffer,
 * which the caller frees. */
struct lp_slice lp_log_plain_line(struct lp_slice line, char **buffer);

/* The output of `journalctl -o json`: an object a line. */

/* Whether the text's first line is such a record. */
bool lp_log_is_journal_record(struct lp_slice text);
/* Turns the record into the line that `journalctl -o short-unix` would print. The text is in
 * *buffer, which the caller frees. */
int lp_log_journal_line(struct lp_slice *line, char **buffer, struct lp_error *err);

/* What one line of a log says: that a call began, that it ended, or how long it took. */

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
    bool has_ids; /* Its name holds a URL, whose ids are still to be taken out. */
};

/* What the event states, or NAN. A bare number is in `bare_unit_s`, or in seconds if that is 0. */
double lp_log_duration_of(const struct lp_log_event *event, double bare_unit_s);

/* The patterns that lines are tried against. */
struct lp_log_rules {
    struct lp_log_rule *rules;
    size_t count;
    bool tagged; /* Whether "instrument:" lines count. */
    struct lp_pattern *key, *scale;
};

/* Which of the built-in patterns are used, beside "instrument:" lines. */
enum lp_log_stock {
    LP_LOG_STOCK_NONE,
    LP_LOG_STOCK_NEUTRON,
    LP_LOG_STOCK_ALL, /* Also the requests and the instances' steps that OpenStack's services log.
                       */
};

/* The user's patterns, or else the built-in ones. Call lp_log_rules_done() on the zeroed struct in
 * any case. */
int lp_log_rules_init(struct lp_log_rules *rules, const struct lp_timings_options *options,
                      enum lp_log_stock stock, struct lp_error *err);
void lp_log_rules_done(struct lp_log_rules *rules);

/* Fails only where a pattern backtracks without end. */
int lp_log_event_read(const struct lp_log_rules *rules, struct lp_slice line,
                      struct lp_log_event *out, struct lp_error *err);
/* Whether the text has something that the built-in rules look for. */
bool lp_log_has_events(struct lp_slice text);
