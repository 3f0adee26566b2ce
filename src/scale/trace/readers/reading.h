/* What a reader of one format of traces works with. A new format is one file in this folder that
 * defines a `struct lp_file_format` with `read_spans`, and one row in cli/tables.c. */
#pragma once

#include "base/reasons.h"
#include "scale/trace/spans.h"
#include "text/format.h"
#include "text/json/predict.h"

/* For a time that a record does not give. */
#define LP_NO_TIME INT64_MIN

struct lp_span_reading {
    struct lp_span_set *spans;
    uint32_t file;
    const char *scale_key;       /* The attribute that holds a span's scale; NULL for none. */
    struct lp_reasons *left_out; /* Records that are no spans. */
    struct lp_pull *pull;
    /* The rest is private. */
    uint32_t last_trace_plus_one;
};

typedef void lp_span_value_reader(struct lp_span_reading *reading);

/* Adds the file's spans. The caller sets the reading's first four members. */
int lp_span_file_read(const struct lp_file_format *format, struct lp_stream *stream,
                      struct lp_span_reading reading, struct lp_error *err);

/* These call `read` for many values, on every core where there are enough. It may get another
 * reading, so it uses nothing else, and leaves nothing but spans and counts. */

/* For each item of the value that is due, if that is an array. */
void lp_span_read_items(struct lp_span_reading *reading, lp_span_value_reader *read);
/* The same for an array that the file may leave unclosed. */
void lp_span_read_open_items(struct lp_span_reading *reading, lp_span_value_reader *read);
/* For each document of the file, or each item where that is an array or an array of arrays. */
void lp_span_read_records(struct lp_span_reading *reading, lp_span_value_reader *read);

/* Whether the sample has the key `path`, as for lp_json_sniff_key(). Quick where it has not. */
bool lp_span_sniff(const struct lp_file_format_sample *sample, const char *path);

/* A span that starts at the value that is due, with nothing known of it. */
struct lp_span lp_span_start(const struct lp_span_reading *reading);
/* Adds it, with its fault if its times are wrong. */
void lp_span_add(struct lp_span_reading *reading, const struct lp_span *span);
/* Sets the end from a duration; either may be LP_NO_TIME. */
void lp_span_end_after(struct lp_span *span, int64_t duration_ns);
void lp_span_leave_out(const struct lp_span_reading *reading, const char *reason);
/* A trace that no other record can be part of. */
uint32_t lp_span_new_trace(struct lp_span_reading *reading, const char *id);

/* As lp_pull_text(), but quicker for a plain value. */
static inline bool lp_span_read_text(struct lp_span_reading *reading, struct lp_slice *out)
{
    static const struct lp_predict no_wrapper;
    return lp_predict_text(reading->pull, &no_wrapper, out) || lp_pull_text(reading->pull, out);
}

/* A number times 10^shift, which is 0 or 3. Leaves the output alone if the text is no number. */
void lp_span_parse_time(struct lp_slice text, int shift, int64_t *out_ns);

/* Each takes the value that is due, and leaves its output alone if that is of the wrong kind. */
void lp_span_read_trace(struct lp_span_reading *reading, uint32_t *out);
void lp_span_read_id(struct lp_span_reading *reading, uint64_t *out);
void lp_span_read_name(struct lp_span_reading *reading, uint32_t *out);
void lp_span_read_microseconds(struct lp_span_reading *reading, int64_t *out_ns);

/* "server", "SPAN_KIND_SERVER" or OTLP's number. */
enum lp_span_kind lp_span_kind_of(struct lp_slice text);
