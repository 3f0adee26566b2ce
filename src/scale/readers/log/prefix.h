/* What stands before a log line's message, in oslo.log's or journald's form:
 *
 *     2024-03-28 12:20:44.172 395 DEBUG neutron.agent [None req-67ae17a5-... user project] ...
 *     Mar 28 12:20:44.172534 host neutron-l3-agent[395]: DEBUG neutron.agent [-] ...
 *
 * A file's name or a container runtime's stamp may come first. */
#pragma once

#include "text/timestamp.h"

/* Borrows from the line. A part that the line lacks is empty. */
struct lp_log_prefix {
    bool has_stamp;
    struct lp_timestamp stamp;
    struct lp_slice process; /* "395" or "host neutron-l3-agent[395]:" */
    struct lp_slice request; /* "req-67ae17a5-...", or else the instance's id. */
};

struct lp_log_prefix lp_log_prefix_read(struct lp_slice line, enum lp_date_order order);
/* A stamp with a time of day, or a number of seconds, as all of the text. */
bool lp_log_timestamp_parse(struct lp_slice text, enum lp_date_order order,
                            struct lp_timestamp *out);

/* Takes the first word off `rest`; empty at its end. */
struct lp_slice lp_log_next_word(struct lp_slice *rest);
/* The line without colour codes, and with plain spaces. If that changes it, the text is in *buffer,
 * which the caller frees. */
struct lp_slice lp_log_plain_line(struct lp_slice line, char **buffer);
