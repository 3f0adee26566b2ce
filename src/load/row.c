/* A row of a load result. To add a figure, give struct lp_row the member and lp_row_fields a line:
 * saving, reading, freeing, `merge` and the fleet's messages all follow the table. */
#include "load/load.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "load/load_json.h"
#include "load/packets.h"
#include "load/steady.h"
#include "load/tail.h"

#define TAIL_OWNERS_LISTED 10
/* Beyond this many, a row keeps only the first failure of each new cause. */
#define FIRST_FAILURES_MAX 20
#define SUMMED .merge = LP_MERGE_SUM

/* Present, and said to be unknown. */
static bool is_null(struct lp_cursor object, const char *key)
{
    return json_is_null(lp_cursor_field(object, key).value);
}

#define LP_JSON_STRUCT struct lp_cause
static const struct lp_json_field cause_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, count, .required = true, SUMMED),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_failure_sample
static const struct lp_json_field failure_sample_fields[] = {
    LP_JSON_FIELD(TEXT, cause),
    LP_JSON_FIELD(MAYBE, request),
    LP_JSON_FIELD(MAYBE, detail),
    LP_JSON_FIELD(MAYBE, reply),
    {0},
};
#undef LP_JSON_STRUCT

static bool lacks_session_service(const void *owner)
{
    const struct lp_sessions *sessions = owner;
    return sessions->service.count != sessions->latency.count;
}

#define LP_JSON_STRUCT struct lp_sessions
static const struct lp_json_field sessions_fields[] = {
    LP_JSON_FIELD(COUNT, started, SUMMED),
    LP_JSON_FIELD(COUNT, completed, SUMMED),
    LP_JSON_FIELD(COUNT, failed, SUMMED),
    LP_JSON_FIELD(COUNT, unfinished, SUMMED),
    LP_JSON_FIELD(COUNT, skipped_steps, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, latency, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, service, .is_null = lacks_session_service, SUMMED),
    {0},
};
#undef LP_JSON_STRUCT

/* Adds to a list such as "vda, vdb" the items that it lacks. */
static void add_names(char **list, const char *more)
{
    for (const char *name = more; name && *name;) {
        const char *end = strstr(name, ", ");
        const int length = (int)(end ? (size_t)(end - name) : strlen(name));
        LP_AUTO(lp_freep) char *item = lp_format(", %.*s, ", length, name);
        LP_AUTO(lp_freep) char *items = lp_format(", %s, ", *list ? *list : "");
        if (!strstr(items, item)) {
            LP_AUTO(lp_freep) char *before = *list;
            *list = lp_format("%s%s%.*s", before ? before : "", before ? ", " : "", length, name);
        }
        name = end ? end + strlen(", ") : NULL;
    }
}

static void add_storage(void *into, const void *from)
{
    struct lp_row_storage *sum = into;
    const struct lp_row_storage *part = from;
    add_names(&sum->device, part->device);
    add_names(&sum->model, part->model);
    add_names(&sum->file_system, part->file_system);
}

#define LP_JSON_STRUCT struct lp_row_storage
static const struct lp_json_field storage_fields[] = {
    LP_JSON_FIELD(MAYBE, device),
    LP_JSON_FIELD(MAYBE, model),
    LP_JSON_FIELD(MAYBE, file_system),
    LP_JSON_FIELD_HOOKS(NULL, NULL, .add = add_storage),
    {0},
};
#undef LP_JSON_STRUCT

/* The part that was furthest from steady speaks for all. */
static void add_steady(void *into, const void *from)
{
    struct lp_row_steady *sum = into;
    const struct lp_row_steady *part = from;
    if (!part->known)
        return;
    const struct lp_row_steady before = *sum;
    if (fabs(part->criterion) >= fabs(sum->criterion))
        *sum = *part;
    sum->attained = part->attained && (before.attained || !before.known);
    sum->per_second = before.per_second + part->per_second;
    sum->bytes_per_s = before.bytes_per_s + part->bytes_per_s;
}

static void read_steady(struct lp_cursor at, void *steady)
{
    (void)at;
    ((struct lp_row_steady *)steady)->known = true;
}

#define LP_JSON_STRUCT struct lp_row_steady
static const struct lp_json_field steady_fields[] = {
    LP_JSON_FIELD(BOOL, attained),
    LP_JSON_FIELD(DOUBLE, criterion),
    LP_JSON_FIELD(DOUBLE, deviation),
    LP_JSON_FIELD(DOUBLE, slope),
    LP_JSON_FIELD(QUANTITY, per_second),
    LP_JSON_FIELD(QUANTITY, bytes_per_s),
    LP_JSON_FIELD_HOOKS(NULL, read_steady, .add = add_steady),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_lossy_part
static const struct lp_json_field lossy_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, receivers, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, expected, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, lost, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, of, .required = true, .merge = LP_MERGE_MAX),
    {0},
};
#undef LP_JSON_STRUCT

static void add_corrected_from(void *sum_pointer, const void *part_pointer)
{
    struct lp_packets *sum = sum_pointer;
    const struct lp_packets *part = part_pointer;
    lp_packets_note_correction(sum, part->corrected_from_ns);
}

#define LP_JSON_STRUCT struct lp_packets
static const struct lp_json_field packets_fields[] = {
    LP_JSON_FIELD(COUNT, receivers, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, reordered, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, duplicates, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, clock_error_ns, .required = true, .merge = LP_MERGE_MAX),
    LP_JSON_FIELD(COUNT, corrected_from_ns, .omit_if_empty = true, .add = add_corrected_from),
    LP_JSON_FIELD(HISTOGRAM, jitter, SUMMED),
    LP_JSON_FIELD_ARRAY("lossy", LIST, lossy, lossy_count, .fields = lossy_fields,
                        .omit_if_empty = true, SUMMED),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_address_use
static const struct lp_json_field address_fields[] = {
    LP_JSON_FIELD(TEXT, address),
    LP_JSON_FIELD(COUNT, opened, SUMMED),
    LP_JSON_FIELD(COUNT, answered, SUMMED),
    LP_JSON_FIELD(COUNT, failed, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, service, SUMMED),
    {0},
};
#undef LP_JSON_STRUCT

static void mark_connections_known(struct lp_cursor at, void *connections)
{
    ((struct lp_connections *)connections)->known = lp_cursor_has(at);
}

static void add_protocol(void *into, const void *from)
{
    add_names(&((struct lp_connections *)into)->protocol,
              ((const struct lp_connections *)from)->protocol);
}

#define LP_JSON_STRUCT struct lp_connections
static const struct lp_json_field connections_fields[] = {
    LP_JSON_FIELD_HOOKS(NULL, mark_connections_known, .add = add_protocol),
    LP_JSON_FIELD(MAYBE, protocol, .omit_if_empty = true),
    LP_JSON_FIELD(COUNT, asked, .max = UINT32_MAX, .null_if_empty = true, SUMMED),
    LP_JSON_FIELD(ROUNDED, held, .max = UINT32_MAX, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, opened, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, resent, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, resumed, .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD_ARRAY("addresses", LIST, addresses, address_count, .fields = address_fields,
                        .omit_if_empty = true, SUMMED),
    {0},
};
#undef LP_JSON_STRUCT

static bool is_all_shards(const void *source)
{
    return ((const struct lp_source *)source)->shard == LP_ALL_SHARDS;
}

static void read_shard(struct lp_cursor at, void *owner)
{
    struct lp_source *source = owner;
    source->shard = is_null(at, "shard")
                        ? LP_ALL_SHARDS
                        : (uint32_t)lp_cursor_integer(lp_cursor_field(at, "shard"), UINT32_MAX);
}

#define LP_JSON_STRUCT struct lp_source
static const struct lp_json_field source_fields[] = {
    LP_JSON_FIELD(MAYBE, agent),
    LP_JSON_FIELD(MAYBE, host, .omit_if_empty = true),
    LP_JSON_FIELD(COUNT, shard, .is_null = is_all_shards),
    LP_JSON_FIELD_HOOKS(NULL, read_shard),
    LP_JSON_FIELD(COUNT, ok, .required = true),
    LP_JSON_FIELD(COUNT, failed, .omit_if_empty = true),
    LP_JSON_FIELD(HISTOGRAM, latency, .required = true),
    {0},
};
#undef LP_JSON_STRUCT

static void write_spans(struct lp_json_writer *writer, const void *row)
{
    const struct lp_spans *spans = &((const struct lp_row *)row)->ran;
    if (spans->count == 0) {
        lp_json_write_null(writer, "ran");
        return;
    }
    lp_json_begin_array(writer, "ran");
    for (size_t i = 0; i < spans->count; i++) {
        lp_json_begin_object(writer, NULL);
        lp_json_write_double(writer, "start_s", lp_seconds(spans->items[i].start_ns));
        lp_json_write_double(writer, "end_s", lp_seconds(spans->items[i].end_ns));
        lp_json_end_object(writer);
    }
    lp_json_end_array(writer);
}

static void read_spans(struct lp_cursor object, void *row)
{
    struct lp_spans *spans = &((struct lp_row *)row)->ran;
    struct lp_cursor list = lp_cursor_field(object, "ran");
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        double start_s = lp_cursor_double(lp_cursor_field(at, "start_s"));
        double end_s = lp_cursor_double(lp_cursor_field(at, "end_s"));
        if (end_s < start_s)
            lp_cursor_fail(at, "end_s is before start_s");
        else
            lp_spans_add(spans, (struct lp_span){lp_span_ns(start_s), lp_span_ns(end_s)});
    }
}

#define LP_JSON_STRUCT struct lp_tail_owner
static const struct lp_json_field tail_owner_fields[] = {
    LP_JSON_FIELD(TEXT, name),       LP_JSON_FIELD_AS("samples", COUNT, in_tail),
    LP_JSON_FIELD(QUANTITY, share),  LP_JSON_FIELD(QUANTITY, fair_share),
    LP_JSON_FIELD(BOOL, stands_out), {0},
};
#undef LP_JSON_STRUCT

static void write_tail_owners(struct lp_json_writer *writer, const char *key,
                              const struct lp_tail *tail)
{
    lp_json_begin_array(writer, key);
    for (size_t i = 0; i < LP_MIN(tail->count, TAIL_OWNERS_LISTED) && tail->owners[i].in_tail; i++)
        lp_json_write_struct(writer, NULL, tail_owner_fields, &tail->owners[i]);
    lp_json_end_array(writer);
}

static void write_failing(struct lp_json_writer *writer, const char *key,
                          const struct lp_tail *tail)
{
    lp_json_begin_array(writer, key);
    for (size_t i = 0; i < tail->count; i++)
        if (tail->owners[i].fails)
            lp_json_write_string(writer, NULL, tail->owners[i].name);
    lp_json_end_array(writer);
}

/* Only a fleet's row has a tail. It is not read, since it follows from the sources. */
static void write_tail(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_row *row = owner;
    if (row->source_count == 0 || !row->sources->host)
        return;
    LP_AUTO(lp_tail_done) struct lp_tail agents = lp_tail_find(&row, 1, LP_TAIL_BY_AGENT);
    LP_AUTO(lp_tail_done) struct lp_tail hosts = lp_tail_find(&row, 1, LP_TAIL_BY_HOST);
    write_failing(writer, "failing_agents", &agents);
    write_failing(writer, "failing_hosts", &hosts);
    if (agents.samples == 0) {
        lp_json_write_null(writer, "tail");
        return;
    }
    lp_json_begin_object(writer, "tail");
    lp_json_write_integer(writer, "from_ns", agents.from_ns);
    lp_json_write_integer(writer, "samples", agents.samples);
    write_tail_owners(writer, "agents", &agents);
    write_tail_owners(writer, "hosts", &hosts);
    lp_json_end_object(writer);
}

static void write_rate_change(struct lp_json_writer *writer, const void *row)
{
    struct lp_rate_change change;
    if (!isnan(((const struct lp_row *)row)->rate) || !lp_steady_find_change(row, &change)) {
        lp_json_write_null(writer, "rate_change");
        return;
    }
    lp_json_begin_object(writer, "rate_change");
    lp_json_write_double(writer, "before", change.before_per_s);
    lp_json_write_double(writer, "after", change.after_per_s);
    lp_json_write_double(writer, "at_s", change.at_s);
    lp_json_end_object(writer);
}

#define LP_JSON_STRUCT struct lp_interval
static const struct lp_json_field interval_fields[] = {
    LP_JSON_FIELD(COUNT, errors, .required = true),
    LP_JSON_FIELD(HISTOGRAM, latency, .required = true),
    {0},
};
#undef LP_JSON_STRUCT

static void write_timeline(struct lp_json_writer *writer, const void *row)
{
    const struct lp_timeline *timeline = &((const struct lp_row *)row)->timeline;
    if (timeline->count == 0)
        return;
    lp_json_begin_array(writer, "intervals");
    for (size_t i = 0; i < timeline->count; i++) {
        lp_json_begin_object(writer, NULL);
        lp_json_write_double(writer, "start_s", lp_seconds(i * timeline->length_ns));
        lp_json_write_double(writer, "length_s", lp_seconds(timeline->length_ns));
        struct lp_interval interval = timeline->items[i];
        interval.latency =
            lp_histogram_within(&interval.latency, &((const struct lp_row *)row)->latency);
        lp_json_write_fields(writer, interval_fields, &interval);
        lp_json_end_object(writer);
    }
    lp_json_end_array(writer);
}

static void read_timeline(struct lp_cursor object, void *row)
{
    struct lp_timeline *timeline = &((struct lp_row *)row)->timeline;
    struct lp_cursor list = lp_cursor_field(object, "intervals");
    if (lp_cursor_has(list) && lp_cursor_length(list) > LP_TIMELINE_MAX)
        lp_cursor_fail(list, "a row has at most %d intervals", LP_TIMELINE_MAX);
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        double length_s = lp_cursor_double(lp_cursor_field(at, "length_s"));
        double start_s = lp_cursor_double(lp_cursor_field(at, "start_s"));
        uint64_t length_ns = length_s < 1e8 ? (uint64_t)round(length_s * 1e9) : 0;
        if (length_ns == 0 || (i > 0 && length_ns != timeline->length_ns) ||
            fabs(start_s - (double)i * length_s) > length_s / 1000) {
            lp_cursor_fail(at, "intervals are of one length, and follow each other from 0");
            return;
        }
        struct lp_interval interval = {0};
        lp_json_fields_read(at, interval_fields, &interval);
        timeline->length_ns = length_ns;
        lp_timeline_add(timeline, i * length_ns, interval.errors, &interval.latency);
        lp_json_fields_free(interval_fields, &interval);
    }
}

/* A row that knows its outcomes must have its bytes and service times too. */
static void read_unknown(struct lp_cursor at, void *row)
{
    bool outcomes = is_null(at, "due") && is_null(at, "failed") && is_null(at, "timed_out") &&
                    is_null(at, "unsent");
    ((struct lp_row *)row)->unknown = (struct lp_unknown){
        .outcomes = outcomes,
        .warmup = is_null(at, "warmup"),
        .bytes = outcomes && is_null(at, "bytes"),
        .service = outcomes && is_null(at, "service"),
    };
}

static void check_outcomes(struct lp_cursor at, void *owner)
{
    struct lp_row *row = owner;
    if (row->unknown.outcomes) {
        row->due = row->sent_in_window = row->ok;
        return;
    }
    if ((unsigned __int128)row->ok + row->failed + row->timed_out + row->unsent != row->due)
        lp_cursor_fail(at,
                       "the outcomes do not add up: due is %" PRIu64 ", but ok + failed + "
                       "timed_out + unsent is %" PRIu64 " + %" PRIu64 " + %" PRIu64 " + %" PRIu64,
                       row->due, row->ok, row->failed, row->timed_out, row->unsent);
    row->sent_in_window = lp_cursor_integer_or(lp_cursor_field(at, "sent_in_window"), row->due,
                                               row->due - row->unsent);
}

static bool lacks_outcomes(const void *row)
{
    return ((const struct lp_row *)row)->unknown.outcomes;
}

static bool lacks_warmup(const void *row)
{
    return ((const struct lp_row *)row)->unknown.warmup;
}

static bool lacks_bytes(const void *row)
{
    return ((const struct lp_row *)row)->unknown.bytes;
}

static bool lacks_service(const void *row)
{
    return ((const struct lp_row *)row)->unknown.service;
}

/* A closed loop's sub-rows have none, nor have the intervals that a lost agent left. */
static bool lacks_part_service(const void *owner)
{
    const struct lp_row *part = owner;
    return part->service.count == 0 || part->service.count != part->ok + part->timed_out;
}

static bool lacks_lateness(const void *owner)
{
    const struct lp_row *row = owner;
    return isnan(row->rate) && row->lateness.count == 0;
}

static bool lacks_connections(const void *row)
{
    return !((const struct lp_row *)row)->connections.known;
}

static bool lacks_statuses(const void *row)
{
    return ((const struct lp_row *)row)->status_count == 0;
}

static bool lacks_storage(const void *row)
{
    const struct lp_row_storage *storage = &((const struct lp_row *)row)->storage;
    return !storage->device && !storage->model && !storage->file_system;
}

static bool lacks_steady(const void *row)
{
    return !((const struct lp_row *)row)->steady.known;
}

static bool lacks_packets(const void *row)
{
    return ((const struct lp_row *)row)->packets.receivers == 0;
}

static bool lacks_sessions(const void *row)
{
    return ((const struct lp_row *)row)->sessions.started == 0;
}

static void write_backlog(struct lp_json_writer *writer, const void *row)
{
    lp_backlog_write(writer, &((const struct lp_row *)row)->backlog);
}

static void read_backlog(struct lp_cursor at, void *row)
{
    lp_backlog_read(at, &((struct lp_row *)row)->backlog);
}

static void add_backlog(void *sum, const void *part)
{
    lp_backlog_merge(&((struct lp_row *)sum)->backlog, &((const struct lp_row *)part)->backlog);
}

static bool lacks_concurrency(const void *row)
{
    return !(((const struct lp_row *)row)->concurrency > 0);
}

#define LP_JSON_STRUCT struct lp_row
/* The rates are added as if the parts ran at once; lp_row_sum_take() corrects them. */
static const struct lp_json_field sub_row_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(QUANTITY, rate, SUMMED),
    LP_JSON_FIELD(COUNT, due, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, ok, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, failed, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, timed_out, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, unsent, .required = true, SUMMED),
    LP_JSON_FIELD_ARRAY("errors", MAP, causes, cause_count, .fields = cause_fields, SUMMED),
    LP_JSON_FIELD(COUNT, sent_in_window, SUMMED),
    LP_JSON_FIELD_HOOKS(NULL, check_outcomes),
    LP_JSON_FIELD_ARRAY("statuses", MAP, statuses, status_count, .fields = cause_fields,
                        .null_if_empty = true, SUMMED),
    LP_JSON_FIELD(COUNT, reply_bytes, .is_null = lacks_statuses, SUMMED),
    LP_JSON_FIELD(QUANTITY, per_second, SUMMED),
    LP_JSON_FIELD(QUANTITY, active_s, .merge = LP_MERGE_MAX),
    LP_JSON_FIELD(HISTOGRAM, latency, .required = true, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, service, .is_null = lacks_part_service, SUMMED),
    LP_JSON_FIELD_HOOKS(write_backlog, read_backlog, .add = add_backlog),
    {0},
};

static const struct lp_json_field warmup_fields[] = {
    LP_JSON_FIELD_AS("sent", COUNT, warmup_sent, SUMMED),
    LP_JSON_FIELD_AS("dropped", COUNT, warmup_dropped, SUMMED),
    LP_JSON_FIELD_AS("timed_out", COUNT, warmup_timed_out, SUMMED),
    LP_JSON_FIELD_AS("held_ns", COUNT, warmup_held_ns, .merge = LP_MERGE_MAX),
    {0},
};

/* What has no `merge` depends on when the parts ran, so lp_row_sum_take() works it out. */
const struct lp_json_field lp_row_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(TEXT, op),
    LP_JSON_FIELD(QUANTITY, rate),
    LP_JSON_FIELD(COUNT, parallelism, .null_if_empty = true),
    LP_JSON_FIELD(QUANTITY, concurrency, .is_null = lacks_concurrency),
    LP_JSON_FIELD_HOOKS(NULL, read_unknown),
    LP_JSON_FIELD(COUNT, due, .required = true, .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD(COUNT, ok, .required = true, SUMMED),
    LP_JSON_FIELD(COUNT, failed, .required = true, .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD(COUNT, timed_out, .required = true, .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD(COUNT, unsent, .required = true, .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD_ARRAY("errors", MAP, causes, cause_count, .fields = cause_fields,
                        .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD(COUNT, sent_in_window, .is_unknown = lacks_outcomes, SUMMED),
    LP_JSON_FIELD_HOOKS(NULL, check_outcomes),
    LP_JSON_FIELD_ARRAY("statuses", MAP, statuses, status_count, .fields = cause_fields,
                        .null_if_empty = true, SUMMED),
    LP_JSON_FIELD(COUNT, reply_bytes, .is_null = lacks_statuses, SUMMED),
    LP_JSON_FIELD_ARRAY("first_failures", LIST, first_failures, first_failure_count,
                        .fields = failure_sample_fields, .omit_if_empty = true),
    LP_JSON_FIELD_GROUP("warmup", warmup_fields, .is_unknown = lacks_warmup),
    LP_JSON_FIELD(COUNT, bytes, .required = true, .is_unknown = lacks_bytes, SUMMED),
    LP_JSON_FIELD(QUANTITY, per_second),
    LP_JSON_FIELD_HOOKS(write_rate_change, NULL),
    LP_JSON_FIELD(QUANTITY, active_s),
    LP_JSON_FIELD_HOOKS(write_spans, read_spans),
    LP_JSON_FIELD(HISTOGRAM, latency, .required = true, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, service, .required = true, .is_unknown = lacks_service, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, lateness, .is_null = lacks_lateness, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, first_byte, .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, connect, .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD(HISTOGRAM, tls, .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD_HOOKS(write_backlog, read_backlog, .add = add_backlog),
    LP_JSON_FIELD(OBJECT, sessions, .fields = sessions_fields, .is_null = lacks_sessions),
    LP_JSON_FIELD_ARRAY("requests", LIST, requests, request_count, .fields = sub_row_fields,
                        .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD_ARRAY("phases", LIST, phases, phase_count, .fields = sub_row_fields,
                        .omit_if_empty = true, SUMMED),
    LP_JSON_FIELD(OBJECT, connections, .fields = connections_fields, .is_null = lacks_connections),
    LP_JSON_FIELD(OBJECT, storage, .fields = storage_fields, .is_null = lacks_storage),
    LP_JSON_FIELD(OBJECT, steady, .fields = steady_fields, .is_null = lacks_steady),
    LP_JSON_FIELD(OBJECT, packets, .fields = packets_fields, .is_null = lacks_packets),
    LP_JSON_FIELD_ARRAY("sources", LIST, sources, source_count, .fields = source_fields),
    LP_JSON_FIELD_HOOKS(write_tail, NULL),
    LP_JSON_FIELD_HOOKS(write_timeline, read_timeline),
    {0},
};
#undef LP_JSON_STRUCT

void lp_load_json_read_sources(struct lp_cursor list, struct lp_row *row)
{
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        const struct lp_cursor at = lp_cursor_item(list, i);
        if (lp_cursor_is_object(at))
            lp_json_fields_read(at, source_fields, LP_APPEND(row->sources, row->source_count));
    }
}

void lp_row_done(struct lp_row *row)
{
    /* A sub-row may have been given more than its own table keeps. */
    for (size_t i = 0; i < row->request_count; i++)
        lp_row_done(&row->requests[i]);
    for (size_t i = 0; i < row->phase_count; i++)
        lp_row_done(&row->phases[i]);
    lp_json_fields_free(lp_row_fields, row);
    lp_spans_done(&row->ran);
    lp_timeline_done(&row->timeline);
    *row = (struct lp_row){0};
}

void lp_row_add(struct lp_row *sum, const struct lp_row *part)
{
    lp_json_fields_merge(lp_row_fields, sum, part);
    for (size_t i = 0; i < part->first_failure_count; i++)
        lp_row_add_first_failure(sum, &part->first_failures[i]);
    sum->connections.known |= part->connections.known;
    sum->unknown.outcomes |= part->unknown.outcomes;
    sum->unknown.warmup |= part->unknown.warmup;
    sum->unknown.bytes |= part->unknown.bytes;
    sum->unknown.service |= part->unknown.service;
}

void lp_connections_add(struct lp_connections *sum, const struct lp_connections *part)
{
    sum->known |= part->known;
    lp_json_fields_merge(connections_fields, sum, part);
}

double lp_connections_lack(const struct lp_connections *connections)
{
    double asked = (double)connections->asked;
    return round(connections->held) < asked ? 1 - connections->held / asked : 0;
}

static void add_count(struct lp_cause **items, size_t *length, const char *name, uint64_t count)
{
    for (size_t i = 0; i < *length; i++) {
        if (strcmp((*items)[i].name, name) == 0) {
            (*items)[i].count += count;
            return;
        }
    }
    *LP_APPEND(*items, *length) = (struct lp_cause){lp_strdup(name), count};
}

void lp_row_add_cause(struct lp_row *row, const char *name, uint64_t count)
{
    add_count(&row->causes, &row->cause_count, name, count);
}

void lp_row_add_status(struct lp_row *row, const char *status, uint64_t count)
{
    add_count(&row->statuses, &row->status_count, status, count);
}

void lp_row_add_first_failure(struct lp_row *row, const struct lp_failure_sample *sample)
{
    const bool is_full = row->first_failure_count >= FIRST_FAILURES_MAX;
    for (size_t i = 0; i < row->first_failure_count; i++) {
        const struct lp_failure_sample *kept = &row->first_failures[i];
        if (strcmp(kept->cause, sample->cause) == 0 &&
            (is_full || !kept->request || !sample->request ||
             strcmp(kept->request, sample->request) == 0))
            return;
    }
    *LP_APPEND(row->first_failures, row->first_failure_count) =
        (struct lp_failure_sample){lp_strdup(sample->cause), lp_strdup(sample->request),
                                   lp_strdup(sample->detail), lp_strdup(sample->reply)};
}

static struct lp_row *add_sub_row(struct lp_row **rows, size_t *count, const char *name)
{
    struct lp_row *row = LP_APPEND(*rows, *count);
    row->name = lp_strdup(name);
    row->rate = row->per_second = row->active_s = NAN;
    return row;
}

struct lp_row *lp_row_add_request(struct lp_row *row, const char *name)
{
    return add_sub_row(&row->requests, &row->request_count, name);
}

struct lp_row *lp_row_add_phase(struct lp_row *row, const char *name)
{
    return add_sub_row(&row->phases, &row->phase_count, name);
}

static double share_of_due(const struct lp_row *row, uint64_t count)
{
    return row->due && !row->unknown.outcomes ? (double)count / (double)row->due : NAN;
}

double lp_row_errors(const struct lp_row *row)
{
    return share_of_due(row, row->failed + row->timed_out + row->unsent);
}

double lp_row_shortfall(const struct lp_row *row)
{
    return share_of_due(row, row->due - row->sent_in_window);
}

double lp_row_packet_share(const struct lp_row *row, uint64_t count)
{
    return row->packets.receivers && row->ok ? (double)count / (double)row->ok : NAN;
}

uint64_t lp_row_cause_count(const struct lp_row *row, const char *name)
{
    for (size_t i = 0; i < row->cause_count; i++)
        if (strcmp(row->causes[i].name, name) == 0)
            return row->causes[i].count;
    return 0;
}

struct lp_row lp_row_of_sessions(const struct lp_row *row)
{
    static char name[] = "session";
    const struct lp_sessions *sessions = &row->sessions;
    return (struct lp_row){
        .name = name,
        .due = sessions->completed + sessions->failed,
        .sent_in_window = sessions->completed + sessions->failed,
        .ok = sessions->completed,
        .failed = sessions->failed,
        .latency = sessions->latency,
        .rate = NAN,
        .per_second = NAN,
    };
}

double lp_sub_row_per_second(const struct lp_row *row, const struct lp_row *part)
{
    if (!isnan(part->per_second))
        return part->per_second;
    return part->ok ? row->per_second * (double)part->ok / (double)row->ok : 0;
}

/* A redirect that was followed is a reply beyond the one that each answered request ends with. */
double lp_row_redirected(const struct lp_row *row)
{
    double replies = 0, redirects = 0;
    for (size_t i = 0; i < row->status_count; i++) {
        const char *status = row->statuses[i].name;
        replies += (double)row->statuses[i].count;
        if (strlen(status) == 3 && status[0] == '3' && strcmp(status, "304") != 0)
            redirects += (double)row->statuses[i].count;
    }
    const double followed = fmin(fmax(replies - (double)(row->ok + row->failed), 0), redirects);
    return replies > followed ? (redirects - followed) / (replies - followed) : NAN;
}

bool lp_row_has_intervals(const struct lp_row *row)
{
    unsigned __int128 samples = 0;
    unsigned __int128 errors = 0;
    for (size_t i = 0; i < row->timeline.count; i++) {
        samples += row->timeline.items[i].latency.count;
        errors += row->timeline.items[i].errors;
    }
    return row->timeline.count > 0 && samples == row->latency.count && errors == row->due - row->ok;
}
