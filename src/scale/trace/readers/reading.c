#include "scale/trace/readers/reading.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "text/json/sniff.h"
#include "text/json/split.h"
#include "text/number.h"

/* Three years. A longer span has a start or an end that was never set. */
#define DURATION_MOST_NS INT64_C(100000000000000000)
#define RECORD_DEPTH_MOST 2

int lp_span_file_read(const struct lp_file_format *format, struct lp_stream *stream,
                      struct lp_span_reading reading, struct lp_error *err)
{
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, err);
    reading.pull = &pull;
    format->read_spans(&reading);
    return pull.rc;
}

struct task {
    struct lp_span_reading *reading;
    lp_span_value_reader *read;
    bool enters_arrays;
};

/* What one batch is read into. */
struct part {
    struct task task;
    struct lp_span_reading reading;
    struct lp_span_set spans;
    struct lp_reasons left_out;
};

static void read_all(struct task *task, bool may_be_unclosed);

static void read_value(struct lp_pull *pull, void *context)
{
    struct task *task = context;
    task->reading->pull = pull;
    if (!task->enters_arrays || lp_pull_at_object(pull) || pull->depth >= RECORD_DEPTH_MOST)
        task->read(task->reading);
    else if (lp_pull_array(pull))
        read_all(task, false);
}

static void *fork_part(const void *context)
{
    const struct task *task = context;
    struct part *part = lp_alloc(sizeof *part);
    part->task = (struct task){&part->reading, task->read, task->enters_arrays};
    part->reading = (struct lp_span_reading){&part->spans, task->reading->file,
                                             task->reading->scale_key, .left_out = &part->left_out};
    return part;
}

static void empty_part(struct part *part)
{
    lp_span_set_done(&part->spans);
    lp_reasons_done(&part->left_out);
    part->reading.last_trace_plus_one = 0;
}

static void join_part(void *context, void *forked)
{
    const struct task *task = context;
    struct part *part = forked;
    lp_span_set_append(task->reading->spans, &part->spans);
    lp_reasons_merge(task->reading->left_out, &part->left_out);
    empty_part(part);
}

static void free_part(void *part)
{
    empty_part(part);
    free(part);
}

static void read_all(struct task *task, bool may_be_unclosed)
{
    const struct lp_split_reader reader = {read_value, fork_part, join_part, free_part,
                                           may_be_unclosed};
    lp_split_read(task->reading->pull, &reader, task);
}

void lp_span_read_items(struct lp_span_reading *reading, lp_span_value_reader *read)
{
    if (lp_pull_array(reading->pull))
        read_all(&(struct task){reading, read, false}, false);
}

void lp_span_read_open_items(struct lp_span_reading *reading, lp_span_value_reader *read)
{
    if (lp_pull_array(reading->pull))
        read_all(&(struct task){reading, read, false}, true);
}

void lp_span_read_records(struct lp_span_reading *reading, lp_span_value_reader *read)
{
    read_all(&(struct task){reading, read, true}, false);
}

bool lp_span_sniff(const struct lp_file_format_sample *sample, const char *path)
{
    const char *slash = strrchr(path, '/');
    LP_AUTO(lp_freep) char *quoted = lp_format("\"%s\"", slash ? slash + 1 : path);
    return lp_json_sniff(sample->text) && lp_slice_contains(sample->text, quoted) &&
           lp_json_sniff_key(sample->text, path);
}

struct lp_span lp_span_start(const struct lp_span_reading *reading)
{
    return (struct lp_span){
        .start_ns = LP_NO_TIME,
        .end_ns = LP_NO_TIME,
        .scale = NAN,
        .trace = LP_NO_NAME,
        .name = LP_NO_NAME,
        .service = LP_NO_NAME,
        .file = reading->file,
        .line = (uint32_t)lp_pull_line(reading->pull),
    };
}

static bool is_absurd(int64_t time_ns)
{
    return time_ns <= -LP_SPAN_TIME_MOST_NS || time_ns >= LP_SPAN_TIME_MOST_NS;
}

static enum lp_span_fault fault_of(const struct lp_span *span)
{
    if (span->start_ns == LP_NO_TIME || span->end_ns == LP_NO_TIME)
        return LP_SPAN_NO_TIME;
    if (is_absurd(span->start_ns) || is_absurd(span->end_ns))
        return LP_SPAN_ABSURD_TIME;
    if (span->end_ns < span->start_ns)
        return span->end_ns == 0 ? LP_SPAN_NO_TIME : LP_SPAN_NEGATIVE_TIME;
    if (span->end_ns - span->start_ns > DURATION_MOST_NS)
        return span->start_ns == 0 ? LP_SPAN_NO_TIME : LP_SPAN_ABSURD_TIME;
    return LP_SPAN_SOUND;
}

void lp_span_add(struct lp_span_reading *reading, const struct lp_span *span)
{
    struct lp_span *added = lp_span_set_add(reading->spans, 1);
    *added = *span;
    if (!span->fault)
        added->fault = (uint8_t)fault_of(span);
    if (span->name == LP_NO_NAME)
        added->name = lp_interner_add(&reading->spans->names, lp_slice_of(""));
    if (span->trace == LP_NO_NAME)
        added->trace = lp_interner_add(&reading->spans->trace_ids, lp_slice_of(""));
}

void lp_span_end_after(struct lp_span *span, int64_t duration_ns)
{
    if (span->start_ns != LP_NO_TIME && duration_ns != LP_NO_TIME &&
        __builtin_add_overflow(span->start_ns, duration_ns, &span->end_ns))
        span->end_ns = INT64_MAX;
}

void lp_span_leave_out(const struct lp_span_reading *reading, const char *reason)
{
    lp_reasons_count(reading->left_out, reason, reading->pull->stream->name,
                     lp_pull_line(reading->pull));
}

uint32_t lp_span_new_trace(struct lp_span_reading *reading, const char *id)
{
    const struct lp_stream *stream = reading->pull->stream;
    LP_AUTO(lp_buffer_done) struct lp_buffer key = {0};
    lp_buffer_add(&key, (struct lp_slice){id, strlen(id) + 1});
    lp_buffer_add_decimal(&key, reading->file);
    lp_buffer_add_byte(&key, ':');
    lp_buffer_add_decimal(&key, stream->end_offset - lp_stream_peek(stream).size);
    return lp_interner_add(&reading->spans->trace_ids, lp_buffer_slice(&key));
}

void lp_span_read_trace(struct lp_span_reading *reading, uint32_t *out)
{
    struct lp_interner *ids = &reading->spans->trace_ids;
    uint32_t *last_plus_one = &reading->last_trace_plus_one;
    struct lp_slice text;
    if (!lp_span_read_text(reading, &text))
        return;
    /* The spans of a trace mostly stand together. */
    if (*last_plus_one == 0 || !lp_slice_equal(text, lp_interner_slice(ids, *last_plus_one - 1)))
        *last_plus_one = lp_interner_add(ids, text) + 1;
    *out = *last_plus_one - 1;
}

void lp_span_read_id(struct lp_span_reading *reading, uint64_t *out)
{
    struct lp_slice text;
    if (lp_span_read_text(reading, &text))
        *out = lp_span_id_of(text);
}

void lp_span_read_name(struct lp_span_reading *reading, uint32_t *out)
{
    struct lp_slice text;
    if (lp_span_read_text(reading, &text) && text.size > 0)
        *out = lp_interner_add(&reading->spans->names, text);
}

/* Eight digits at a time. False for anything but up to 19 digits. */
static bool parse_digits(struct lp_slice text, uint64_t *out)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    bool sound = text.size > 0 && text.size < 20;
    size_t at = 0;
    for (*out = 0; at + sizeof(uint64_t) <= text.size; at += sizeof(uint64_t)) {
        uint64_t digits;
        memcpy(&digits, text.data + at, sizeof digits);
        digits = le64toh(digits) ^ '0' * ones;
        sound &= ((digits | (digits + 6 * ones)) & 0xf0 * ones) == 0;
        digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
        digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
        *out = *out * 100000000 + (uint32_t)(digits * 10000 + (digits >> 32));
    }
    for (; at < text.size; at++) {
        sound &= lp_is_digit(text.data[at]);
        *out = *out * 10 + (uint64_t)(text.data[at] - '0');
    }
    return sound;
}

void lp_span_parse_time(struct lp_slice text, int shift, int64_t *out_ns)
{
    uint64_t whole;
    double number;
    if (parse_digits(text, &whole) && !__builtin_mul_overflow(whole, shift ? 1000 : 1, out_ns))
        return;
    if (!lp_number_parse_scaled(text, shift, out_ns) && lp_number_parse(text, &number))
        *out_ns = INT64_MAX;
}

void lp_span_read_microseconds(struct lp_span_reading *reading, int64_t *out_ns)
{
    struct lp_slice text;
    if (lp_span_read_text(reading, &text))
        lp_span_parse_time(text, 3, out_ns);
}

enum lp_span_kind lp_span_kind_of(struct lp_slice text)
{
    static const char *const names[] = {"internal", "server", "client", "producer", "consumer"};
    int64_t number;
    if (lp_number_parse_integer(text, &number))
        return number >= 1 && number <= (int64_t)LP_COUNT(names) ? (enum lp_span_kind)(number - 1)
                                                                 : LP_SPAN_INTERNAL;
    if (lp_slice_starts(text, "SPAN_KIND_"))
        text = lp_slice_after(text, strlen("SPAN_KIND_"));
    for (enum lp_span_kind kind = LP_SPAN_SERVER; kind <= LP_SPAN_CONSUMER; kind++)
        if (lp_slice_is_like(text, names[kind]))
            return kind;
    return LP_SPAN_INTERNAL;
}
