#include "workloads/http/replay/recording.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "workloads/http/replay/access_log.h"
#include "workloads/http/replay/har.h"

enum {
    SORT_BYTES = 4 << 20,
    COPY_BYTES = 64 << 10,
    STATUS_SWITCHING_PROTOCOLS = 101
};

struct reading {
    const struct lp_recording_filter *filter;
    struct lp_recording *recording;
    struct lp_spool *spool; /* In recorded time, and labelled by path. */
    struct lp_replay_patterns *patterns;
    struct lp_buffer target, first_host;
    uint64_t seen;
    bool has_fractions; /* Of a second, in any time. */
};

static void reading_done(struct reading *reading)
{
    lp_spool_free(reading->spool);
    lp_replay_patterns_free(reading->patterns);
    free(reading->target.data);
    free(reading->first_host.data);
}

static bool is_listed(const char *list, struct lp_slice name)
{
    if (!list)
        return true;
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        size_t size = strcspn(at, ", ");
        if (size == name.size && strncasecmp(at, name.data, size) == 0)
            return true;
        at += size;
    }
    return false;
}

/* Also replaces the record's URL by the target to send. */
static enum lp_replay_omission screen(struct reading *reading, struct lp_replay_record *record)
{
    if (lp_slice_is(record->method, "CONNECT") || lp_slice_is(record->method, "PRI") ||
        record->status == STATUS_SWITCHING_PROTOCOLS)
        return LP_REPLAY_NOT_HTTP;
    struct lp_slice host;
    enum lp_replay_omission omission = lp_replay_target(record->target, &reading->target, &host);
    if (omission != LP_REPLAY_KEPT)
        return omission;
    record->target = lp_buffer_slice(&reading->target);
    if (!is_listed(reading->filter->methods, record->method))
        return LP_REPLAY_OTHER_METHOD;
    if (host.size == 0)
        return LP_REPLAY_KEPT;
    if (!is_listed(reading->filter->hosts, host))
        return LP_REPLAY_OTHER_HOST;
    if (reading->first_host.size == 0)
        lp_buffer_add(&reading->first_host, host);
    reading->recording->has_many_hosts |=
        !lp_slice_equal(host, lp_buffer_slice(&reading->first_host));
    return LP_REPLAY_KEPT;
}

static int add_record(void *context, const struct lp_replay_record *record,
                      enum lp_replay_omission omission, struct lp_error *err)
{
    struct reading *reading = context;
    struct lp_recording *recording = reading->recording;
    struct lp_spooled item = {.record = *record};
    reading->seen++;
    if (omission == LP_REPLAY_KEPT)
        omission = screen(reading, &item.record);
    if (omission != LP_REPLAY_KEPT) {
        if (recording->omitted[omission].count++ == 0)
            recording->omitted[omission].first_line = record->line;
        return 0;
    }
    recording->count++;
    reading->has_fractions |= (uint64_t)record->at_ns % LP_S != 0;
    item.label = lp_replay_patterns_add(reading->patterns, record->method, item.record.target);
    return lp_spool_add(reading->spool, &item, err);
}

static int read_access_log(struct lp_stream *stream, struct reading *reading, struct lp_error *err)
{
    struct lp_buffer scratch = {0};
    int rc = 0;
    for (struct lp_slice line; rc == 0 && (rc = lp_stream_line(stream, &line, err)) > 0;) {
        struct lp_replay_record record;
        enum lp_replay_omission omission = lp_access_log_parse(line, &scratch, &record);
        record.line = stream->line;
        rc = lp_slice_trim(line).size > 0 ? add_record(reading, &record, omission, err) : 0;
    }
    free(scratch.data);
    return rc;
}

static int check_counts(const char *name, const struct reading *reading, struct lp_error *err)
{
    const struct lp_recording *recording = reading->recording;
    uint64_t unreadable = recording->omitted[LP_REPLAY_UNREADABLE].count;
    if (unreadable > reading->seen / 2)
        return lp_error_invalid(
            err,
            "%s:%" PRIu64 ": expected an access log's line, with [05/Mar/2024:14:07:09 +0000] "
            "\"GET / HTTP/1.1\" 200 in it, or a HAR file; %" PRIu64 " of %" PRIu64
            " lines are not like that",
            name, recording->omitted[LP_REPLAY_UNREADABLE].first_line, unreadable, reading->seen);
    if (recording->count > 0)
        return 0;
    LP_AUTO(lp_freep) char *omissions = lp_recording_omissions(recording);
    return lp_error_invalid(err, "%s: has no request to send%s%s", name,
                            omissions ? "; left out " : "", omissions ? omissions : "");
}

/* Runs ahead of the copy, to count the records of each time. */
struct lookahead {
    struct lp_spool_reader *reader;
    struct lp_spooled next;
    int rc; /* Of reading `next`. */
};

static uint64_t count_at(struct lookahead *ahead, int64_t at_ns, struct lp_error *err)
{
    uint64_t count = 0;
    for (; ahead->rc > 0 && ahead->next.record.at_ns == at_ns; count++)
        ahead->rc = lp_spool_read(ahead->reader, &ahead->next, err);
    return count;
}

/* Times in whole seconds would send each second's requests in one burst, so those are spread
 * evenly over their second. */
static int copy_in_order(const struct reading *reading, struct lp_error *err)
{
    struct lp_recording *recording = reading->recording;
    LP_AUTO(lp_spool_reader_freep)
    struct lp_spool_reader *reader = lp_spool_reader_new(reading->spool);
    LP_AUTO(lp_spool_reader_freep)
    struct lp_spool_reader *second = lp_spool_reader_new(reading->spool);
    struct lookahead ahead = {.reader = second};
    ahead.rc = lp_spool_read(second, &ahead.next, err);
    const int64_t first_ns = ahead.next.record.at_ns;
    const uint64_t spread_ns = reading->has_fractions ? 0 : LP_S;
    uint64_t last_ns = 0;
    while (ahead.rc > 0) {
        uint64_t at_ns = (uint64_t)(ahead.next.record.at_ns - first_ns);
        if (at_ns - last_ns > recording->longest_gap.ns) {
            recording->longest_gap.ns = at_ns - last_ns;
            recording->longest_gap.line = ahead.next.record.line;
        }
        last_ns = at_ns;
        uint64_t count = count_at(&ahead, ahead.next.record.at_ns, err);
        for (uint64_t i = 0; i < count; i++) {
            struct lp_spooled item;
            int rc = lp_spool_read(reader, &item, err);
            if (rc <= 0)
                return rc;
            item.record.at_ns = (int64_t)(at_ns + i * spread_ns / count);
            item.label = lp_replay_patterns_group(reading->patterns, item.label);
            rc = lp_spool_add(recording->spool, &item, err);
            if (rc < 0)
                return rc;
        }
    }
    /* N requests take N gaps, as at a rate. */
    uint64_t mean_gap_ns = last_ns / LP_MAX(recording->count - 1, 1);
    recording->length_ns = last_ns + (spread_ns ? spread_ns : LP_MAX(mean_gap_ns, LP_MS));
    return ahead.rc < 0 ? ahead.rc : lp_spool_finish(recording->spool, err);
}

int lp_recording_read(const char *path, const struct lp_slice *bytes,
                      const struct lp_recording_filter *filter, struct lp_recording *out,
                      struct lp_error *err)
{
    const bool in_memory = bytes != NULL;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(lp_recording_done) struct lp_recording recording = {0};
    LP_AUTO(reading_done)
    struct reading reading = {filter, &recording, .patterns = lp_replay_patterns_new()};
    int rc = bytes ? lp_stream_open_memory(path, *bytes, &stream, err)
                   : lp_stream_open(path, &stream, err);
    if (rc == 0)
        rc = lp_spool_new(in_memory, SORT_BYTES, &reading.spool, err);
    if (rc < 0)
        return rc;
    lp_stream_read_ahead(stream);
    if (lp_slice_starts(lp_slice_trim(lp_stream_peek(stream)), "{"))
        rc = lp_har_read(stream, add_record, &reading, err);
    else
        rc = read_access_log(stream, &reading, err);
    if (rc == 0)
        rc = check_counts(stream->name, &reading, err);
    if (rc == 0)
        rc = lp_spool_finish(reading.spool, err);
    if (rc == 0)
        rc = lp_spool_new(in_memory, COPY_BYTES, &recording.spool, err);
    if (rc < 0)
        return rc;
    recording.group_count = lp_replay_patterns_name(reading.patterns, recording.groups);
    rc = copy_in_order(&reading, err);
    if (rc == 0)
        *out = LP_MOVE(recording);
    return rc;
}

void lp_recording_done(struct lp_recording *recording)
{
    lp_spool_free(recording->spool);
    for (uint32_t i = 0; i < recording->group_count; i++)
        free(recording->groups[i]);
    *recording = (struct lp_recording){0};
}

char *lp_recording_omissions(const struct lp_recording *recording)
{
    static const char *const reasons[LP_REPLAY_OMISSIONS] = {
        [LP_REPLAY_UNREADABLE] = "not in the log's format",
        [LP_REPLAY_BAD_REQUEST] = "with no valid request",
        [LP_REPLAY_NOT_HTTP] = "for a tunnel or another protocol",
        [LP_REPLAY_CACHED] = "from the browser's cache",
        [LP_REPLAY_OTHER_METHOD] = "with a method that is not in replay.methods",
        [LP_REPLAY_OTHER_HOST] = "for a host that is not in replay.hosts",
    };
    char *text = NULL;
    for (size_t i = 0; i < LP_REPLAY_OMISSIONS; i++) {
        if (recording->omitted[i].count == 0)
            continue;
        LP_AUTO(lp_freep) char *before = text;
        text = lp_format("%s%s%" PRIu64 " %s (first at line %" PRIu64 ")", before ? before : "",
                         before ? ", " : "", recording->omitted[i].count, reasons[i],
                         recording->omitted[i].first_line);
    }
    return text;
}
