/* The output of `osprofiler trace show --json`. */
#include <stdlib.h>

#include "scale/readers/calls.h"
#include "scale/readers/reading.h"
#include "text/format.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/timestamp.h"

/* All that is taken from a payload, which also holds arguments and SQL parameters. */
enum part {
    CATEGORY,
    PROJECT,
    FUNCTION,
    METHOD,
    PATH,
    STATEMENT,
    PART_COUNT,
};

static const char *const payload_paths[PART_COUNT] = {
    [FUNCTION] = "function.name",
    [METHOD] = "request.method",
    [PATH] = "request.path",
    [STATEMENT] = "db.statement",
};

struct info {
    char *parts[PART_COUNT];
    double started_ms, finished_ms;
    int64_t start_ns, stop_ns; /* 0 without the payload's timestamp. */
    bool has_start, has_stop;
    double scale;
};

static void info_done(struct info *info)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        free(info->parts[i]);
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_json_sniff_key(head, "info/started") || lp_json_sniff_key(head, "children/info") ||
           lp_json_sniff_key(head, "children/children");
}

static void read_part(struct lp_pull *pull, struct info *info, enum part part)
{
    struct lp_slice text;
    if (!info->parts[part] && lp_pull_text(pull, &text) && text.size > 0)
        info->parts[part] = lp_strndup(text.data, text.size);
}

/* Paths are compared as text, since some writers nest them and others put dots in one key. */
static void read_details(struct lp_pull *pull, const char *above, const char *scale_path,
                         struct info *info)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        char path[128];
        snprintf(path, sizeof(path), "%s%s%.*s", above, *above ? "." : "", LP_SLICE_ARGUMENTS(key));
        if (lp_pull_peek(pull) == LP_PULL_OBJECT)
            read_details(pull, path, scale_path, info);
        else if (strcmp(path, scale_path) == 0)
            lp_pull_double(pull, &info->scale);
        for (enum part part = FUNCTION; part < PART_COUNT; part++)
            if (strcmp(path, payload_paths[part]) == 0)
                read_part(pull, info, part);
    }
}

static void read_payload(struct lp_pull *pull, const char *scale_path, bool is_start,
                         struct info *info)
{
    *(is_start ? &info->has_start : &info->has_stop) = true;
    struct lp_slice key;
    struct lp_slice text;
    struct lp_timestamp timestamp;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "info"))
            read_details(pull, "", scale_path, info);
        else if (lp_slice_is(key, "timestamp") && lp_pull_text(pull, &text) &&
                 lp_timestamp_parse(text, LP_DATE_ORDER_AUTO, &timestamp))
            *(is_start ? &info->start_ns : &info->stop_ns) = timestamp.ns;
    }
}

static bool is_payload(struct lp_slice key, const char *ending)
{
    return lp_slice_starts(key, "meta.raw_payload.") &&
           lp_slice_is(lp_slice_after(key, key.size - strlen(ending)), ending);
}

static void read_info(struct lp_pull *pull, const char *scale_path, struct info *info)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "name"))
            read_part(pull, info, CATEGORY);
        else if (lp_slice_is(key, "project"))
            read_part(pull, info, PROJECT);
        else if (lp_slice_is(key, "started"))
            lp_pull_double(pull, &info->started_ms);
        else if (lp_slice_is(key, "finished"))
            lp_pull_double(pull, &info->finished_ms);
        else if (is_payload(key, "-start") || is_payload(key, "-stop"))
            read_payload(pull, scale_path, is_payload(key, "-start"), info);
        else if (lp_slice_is(key, scale_path))
            lp_pull_double(pull, &info->scale);
    }
}

static char *name_of(const struct info *info)
{
    char *const *parts = info->parts;
    const char *category = parts[CATEGORY] ? parts[CATEGORY] : "";
    LP_AUTO(lp_freep) char *detail = NULL;
    if (parts[FUNCTION]) {
        detail = lp_call_name_without_ids(lp_slice_of(parts[FUNCTION]));
    } else if (parts[METHOD] && parts[PATH]) {
        LP_AUTO(lp_freep) char *request = lp_format("%s %s", parts[METHOD], parts[PATH]);
        detail = lp_call_name_without_ids(lp_slice_of(request));
    } else if (parts[STATEMENT]) {
        detail = lp_call_name_of_sql(lp_slice_of(parts[STATEMENT]));
    }
    return detail ? lp_format("%s %s", category, detail) : lp_strdup(category);
}

static void describe_call(struct lp_calls *calls, struct lp_call *call, const struct info *info)
{
    LP_AUTO(lp_freep) char *name = name_of(info);
    call->name = lp_interner_add(&calls->names, lp_slice_of(name));
    if (info->parts[PROJECT])
        call->owner = lp_interner_add(&calls->names, lp_slice_of(info->parts[PROJECT]));
    call->scale = info->scale;
    call->seconds = info->start_ns && info->stop_ns ? lp_call_seconds(info->start_ns, info->stop_ns)
                                                    : (info->finished_ms - info->started_ms) / 1e3;
    call->placed = fabs(info->started_ms) < 1e12;
    call->start_ns = call->placed ? (int64_t)(info->started_ms * 1e6) : 0;
    /* The file gives such a span a length of zero, and no flag. */
    if (info->has_start != info->has_stop)
        call->fault = info->has_start ? "unmatched_entry" : "unmatched_exit";
    else if (!*name)
        call->fault = "no_name";
}

/* `timestamps` gets each call's start by the wall clock, or 0. */
struct trace {
    struct lp_timings_reading *reading;
    struct lp_pull *pull;
    size_t first;
    int64_t *timestamps;
    size_t count;
};

static void read_node(struct trace *trace, uint32_t parent)
{
    struct lp_pull *pull = trace->pull;
    struct lp_calls *calls = trace->reading->calls;
    const char *scale_field = trace->reading->options->scale_field;
    lp_calls_add(trace->reading, lp_slice_of(""), lp_pull_line(pull))->parent = parent;
    uint32_t call = lp_calls_last(calls);
    *LP_APPEND(trace->timestamps, trace->count) = 0;
    LP_AUTO(info_done) struct info info = {.started_ms = NAN, .finished_ms = NAN, .scale = NAN};
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "info"))
            read_info(pull, scale_field ? scale_field : "scale", &info);
        else if (lp_slice_is(key, "children") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_node(trace, call);
    }
    describe_call(calls, &calls->items[call], &info);
    trace->timestamps[call - trace->first] = info.start_ns;
}

/* The offsets are whole milliseconds from the first event; the payloads' timestamps are finer, and
 * put traces in order. */
static void use_wall_clock(const struct trace *trace)
{
    int64_t origin_ns = 0;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->timestamps[i] > 0 && (origin_ns == 0 || trace->timestamps[i] < origin_ns))
            origin_ns = trace->timestamps[i];
    for (size_t i = 0; i < trace->count; i++) {
        struct lp_call *call = &trace->reading->calls->items[trace->first + i];
        if (trace->timestamps[i] > 0)
            call->start_ns = trace->timestamps[i];
        else if (__builtin_add_overflow(call->start_ns, origin_ns, &call->start_ns))
            call->placed = false;
    }
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(reading->stream, err);
    while (lp_pull_record(&pull)) {
        struct trace trace = {.reading = reading, .pull = &pull, .first = reading->calls->count};
        read_node(&trace, LP_NO_CALL);
        use_wall_clock(&trace);
        free(trace.timestamps);
    }
    return pull.rc;
}

const struct lp_file_format lp_osprofiler_format = {
    .name = "osprofiler",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
