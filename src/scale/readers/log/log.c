#include "scale/readers/log/log.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "scale/readers/log/duration.h"
#include "scale/readers/log/journald.h"
#include "scale/readers/log/routers.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/lines.h"
#include "text/number.h"
#include "text/table/table.h"

#define DAY_NS (INT64_C(86400) * 1000000000)
/* A stamp without a year is read as of 2000, a leap year. */
#define LEAP_DAY_NS (11016 * DAY_NS)
#define NO_ARRIVAL INT64_MIN

struct log {
    struct lp_timings_reading *reading;
    struct lp_log_rules rules;
    struct lp_log_pairing pairing;
    struct lp_log_routers routers;
    char *plain_line, *journal_line;
    int64_t last_ns, yearless_ns, yearless_shift_ns;
    bool has_fine_stamps, subtracts_stamps, needs_arrivals;
};

static void log_done(struct log *log)
{
    lp_log_rules_done(&log->rules);
    lp_log_pairing_done(&log->pairing);
    lp_log_routers_done(&log->routers);
    free(log->plain_line);
    free(log->journal_line);
}

static struct log log_start(struct lp_timings_reading *reading)
{
    return (struct log){.reading = reading, .pairing = {reading, .first = reading->calls->count}};
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_timings_options *options = sample->options;
    struct lp_slice head = sample->text;
    if (options->entries.count || options->exits.count || options->durations.count ||
        lp_log_is_journal_record(head))
        return true;
    if (lp_json_sniff(head) || options->time_field ||
        lp_table_sniff(head, "operation|parent|scale|seconds") >= 2)
        return false;
    if (lp_log_has_events(head))
        return true;
    /* Its first timing may lie beyond what a sniff sees. */
    LP_AUTO(lp_freep) char *plain = NULL;
    for (int i = 0; i < 50; i++) {
        struct lp_slice line = lp_log_plain_line(lp_lines_take(&head), &plain);
        if (lp_log_prefix_read(line, LP_DATE_ORDER_AUTO).process.size > 0 &&
            lp_slice_contains(line, "]"))
            return true;
    }
    return false;
}

/* Keeps such stamps rising over New Year, and over the end of a February of 28 days. */
static int64_t follow_yearless(struct log *log, int64_t ns)
{
    int64_t before = log->yearless_ns;
    if (before && before - ns > 180 * DAY_NS && log->yearless_shift_ns < INT64_MAX / 4)
        log->yearless_shift_ns += 366 * DAY_NS;
    else if (before && before < LEAP_DAY_NS && ns >= LEAP_DAY_NS + DAY_NS)
        log->yearless_shift_ns -= DAY_NS;
    log->yearless_ns = ns;
    return ns + log->yearless_shift_ns;
}

static int read_time(struct log *log, struct lp_log_record *record, int64_t arrival_ns,
                     struct lp_error *err)
{
    struct lp_timestamp stamp = record->prefix.stamp;
    bool has_stamp =
        record->event.time.size == 0
            ? record->prefix.has_stamp
            : lp_log_timestamp_parse(record->event.time, log->reading->options->spelling.date_order,
                                     &stamp);
    bool stated = record->event.duration.size > 0;
    if (has_stamp && stamp.ambiguous && arrival_ns == NO_ARRIVAL)
        return lp_error_invalid(err, "the date " LP_TIMESTAMP_ADVICE);
    if (has_stamp && !stamp.ambiguous) {
        record->clock = LP_CLOCK_WRITTEN;
        log->last_ns = stamp.has_year ? stamp.ns : follow_yearless(log, stamp.ns);
        log->has_fine_stamps |= stamp.ns % 1000000000 != 0;
        log->subtracts_stamps |= record->event.kind == LP_LOG_EXIT && !stated;
    } else if (arrival_ns != NO_ARRIVAL) {
        record->clock = LP_CLOCK_ARRIVAL;
        log->last_ns = arrival_ns;
        log->needs_arrivals |= !stated;
    }
    record->ns = log->last_ns;
    return 0;
}

static int read_line(struct log *log, struct lp_slice line, uint64_t number, int64_t arrival_ns,
                     struct lp_error *err)
{
    const struct lp_timings_options *options = log->reading->options;
    struct lp_log_record record = {.line = number};
    if (arrival_ns == NO_ARRIVAL && lp_log_is_journal_record(line) &&
        lp_log_journal_line(&line, &log->journal_line, err) < 0)
        return -EINVAL;
    line = lp_log_plain_line(line, &log->plain_line);
    int rc = lp_log_event_read(&log->rules, line, &record.event, err);
    if (rc < 0)
        return rc;
    if (record.event.kind == LP_LOG_NOTHING || record.event.kind == LP_LOG_MALFORMED) {
        lp_reading_leave_out(log->reading, record.event.kind ? "unknown_syntax" : "not_a_timing",
                             number);
        return 0;
    }
    record.prefix = lp_log_prefix_read(line, options->spelling.date_order);
    record.stated_s = lp_log_duration_of(&record.event, options->unit_s);
    if (!lp_number_parse(record.event.scale, &record.scale))
        record.scale = NAN;
    rc = read_time(log, &record, arrival_ns, err);
    if (rc == 0)
        lp_log_routers_note(&log->routers, &log->pairing, &record.event,
                            lp_log_pair(&log->pairing, &record));
    return rc;
}

static void finish(struct log *log)
{
    const struct lp_log_pairing *pairing = &log->pairing;
    lp_log_nest(log->reading, pairing->first, pairing->places, pairing->threads.count);
    lp_log_routers_apply(&log->routers, pairing);
    if (log->subtracts_stamps && !log->has_fine_stamps)
        lp_warnings_add(log->reading->warnings, "coarse_stamps",
                        "%s: the time stamps are whole seconds, and so are the times taken from "
                        "them; journalctl -o short-precise gives microseconds",
                        log->reading->name);
}

int lp_log_read(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(log_done) struct log log = log_start(reading);
    int rc = lp_log_rules_init(&log.rules, reading->options, false, err);
    struct lp_slice line;
    while (rc == 0 && (rc = lp_stream_line(reading->stream, &line, err)) > 0)
        if ((rc = read_line(&log, line, reading->stream->line, NO_ARRIVAL, err)) < 0)
            lp_error_prefix(err, "%s:%" PRIu64, reading->name, reading->stream->line);
    if (rc < 0)
        return rc;
    finish(&log);
    if (log.pairing.count > 0 || reading->file_count > 1)
        return 0;
    if (!log.rules.tagged)
        return lp_error_invalid(err, "%s: no line matches the patterns", reading->name);
    return lp_error_invalid(err,
                            "%s: no line reads \"instrument: enter NAME\", \"instrument: exit "
                            "NAME\" or \"instrument: NAME took 12ms\"; describe its lines with "
                            "--entry and --exit, or --duration",
                            reading->name);
}

bool lp_log_is_instrument_line(struct lp_slice line)
{
    return lp_log_has_tag(line);
}

bool lp_log_read_output(struct lp_timings_reading *reading, struct lp_slice output, uint32_t parent,
                        lp_log_arrival *arrival, const void *context)
{
    struct lp_error err;
    LP_AUTO(log_done) struct log log = log_start(reading);
    int rc = lp_log_rules_init(&log.rules, reading->options, true, &err);
    struct lp_slice rest = output;
    for (uint64_t number = 1; rc == 0 && rest.size > 0; number++) {
        struct lp_slice line = lp_lines_take(&rest);
        if (lp_log_has_tag(line))
            rc = read_line(&log, line, number, arrival(output.size - rest.size, context), &err);
    }
    assert(rc == 0); /* Only the user's patterns, and a line without an arrival, can fail. */
    finish(&log);
    for (size_t i = log.pairing.first; i < reading->calls->count; i++) {
        struct lp_call *call = &reading->calls->items[i];
        call->scale = NAN;
        if (call->parent == LP_NO_CALL) {
            call->parent = parent;
            call->placed &= log.needs_arrivals;
        }
    }
    return log.needs_arrivals;
}

const struct lp_file_format lp_log_format = {
    .name = "log",
    .sniff = sniff,
    .read_timings = lp_log_read,
};
