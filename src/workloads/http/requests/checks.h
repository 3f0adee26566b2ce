/* What a reply must be like (`expect`), and what is kept from it (`save`). Checks are read once and
 * shared; each thread applies them with a checker of its own. */
#pragma once

#include "base/node.h"
#include "workloads/http/requests/template.h"

#define LP_HTTP_STATUS_LIMIT 1000

/* A zeroed struct passes every reply. */
struct lp_http_checks {
    bool is_grpc;           /* Set before reading: `status` may then name gRPC's. */
    uint32_t grpc_statuses; /* A bit for each that is expected; 0 if none was named. */
    bool has_statuses;
    uint64_t statuses[(LP_HTTP_STATUS_LIMIT + 63) / 64];
    uint64_t min_bytes;
    struct lp_http_check *items;
    size_t count;

    bool reads_body;
    uint32_t header_initials;
    uint32_t uses, data_files; /* Of all their templates. */
};

struct lp_http_reply {
    uint16_t status;
    uint8_t grpc_status;
    uint64_t body_bytes;
    struct lp_slice headers; /* Lines of "Name:value\n". */
    struct lp_slice body;    /* Followed by a NUL. */
};

/* Zeroed to start with. */
struct lp_http_checker {
    struct lp_buffer expected, found;
    void *match_data;
};

void lp_http_checks_done(struct lp_http_checks *checks);
void lp_http_checker_done(struct lp_http_checker *checker);

/* Each key of `own` takes the place of that key in `inherited`. Both may be NULL, and both are
 * borrowed for as long as the checks last. */
int lp_http_checks_read(struct lp_http_checks *checks, const struct lp_node *inherited,
                        const struct lp_node *own, struct lp_template_scope *scope,
                        struct lp_error *err);
/* Adds an entry of `save`, whose value goes to that index. */
int lp_http_checks_read_save(struct lp_http_checks *checks, const struct lp_node *entry,
                             uint32_t index, struct lp_error *err);

static inline bool lp_http_checks_list(const struct lp_http_checks *checks, uint16_t status)
{
    return status < LP_HTTP_STATUS_LIMIT && (checks->statuses[status / 64] >> status % 64 & 1);
}

/* NULL if the reply passes, and then its values are in `saved`. Otherwise says why it does not, in
 * words that quote no value and that last as long as the checks. */
const char *lp_http_checks_apply(const struct lp_http_checks *checks,
                                 const struct lp_http_reply *reply,
                                 const struct lp_template_values *values,
                                 struct lp_http_checker *checker, struct lp_buffer *saved);

/* Finds the next header of the name in such lines, and leaves those after it. */
bool lp_http_reply_header(struct lp_slice *headers, const char *name, struct lp_slice *out);
