/* HdrHistogram's interval log, read as a load result of one step with a row for each tag. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "load/file.h"
#include "load/overlap.h"
#include "stats/hdr_encoding.h"
#include "text/format.h"
#include "text/lines.h"

/* A time this far below a date is an offset, and no date itself. */
#define YEAR_S (365.0 * 24 * 3600)
/* Starts and lengths are rounded to the millisecond, which leaves gaps between intervals. */
#define CRACK_NS (2 * LP_MS)
/* Without a date, two runs may begin alike by chance, but not in this many different values. */
#define TELLING_BINS 8
/* Bits, as lp_samples_bits() counts them, that tell an interval from the first of another log, and
 * from all the intervals of all other logs. */
#define FIRST_INTERVAL_BITS 32
#define ANY_INTERVAL_BITS 64
#define TAGS_MAX 10000

struct reader {
    const struct lp_hlog_options *options;
    struct lp_step *step;
    struct lp_input_summary *account;
    double start_s, base_s; /* NAN until a line gives them. */
    bool in_intervals;      /* There has been one since the last heading. */
    bool undated;
    bool states_unit;
    uint64_t samples;
    uint64_t opening; /* A hash of the intervals so far, until the account has it as its id. */
    char *first;      /* The first interval that identifies the run, as text. */
    uint64_t exported_from;   /* The hash of the measurement that the heading names; else 0. */
    bool marked;              /* An interval has been, since the last heading. */
    struct lp_interner seen;  /* The intervals that no run would have twice. */
    struct lp_interner names; /* Of the rows, in their order. */
};

struct interval {
    const char *tag;
    double start_s, length_s;
    const char *histogram;
};

static void reader_done(struct reader *reader)
{
    free(reader->first);
    lp_interner_done(&reader->seen);
    lp_interner_done(&reader->names);
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

/* The number ends the text, or is followed by one of `ends`. */
static bool parse_seconds(const char *text, const char *ends, double *out)
{
    char *end = NULL;
    *out = strtod(text, &end);
    return end != text && strchr(ends, *end) && fabs(*out) <= LP_SPAN_MAX_S;
}

/* Two exports of one result may be different parts of it, which their intervals tell. */
static void read_origin(struct reader *reader, const char *line)
{
    const char *result = after(line, "#[Exported from ");
    const char *input = after(line, "#[Which includes ");
    if (result) {
        reader->exported_from = strtoull(result, NULL, 16);
        lp_mark_add(reader->account, LP_MARK_FORBIDS, reader->exported_from);
    } else if (input) {
        lp_mark_add(reader->account, LP_MARK_BOTH, strtoull(input, NULL, 16));
    }
}

static int read_comment(struct reader *reader, const char *line, struct lp_error *err)
{
    reader->states_unit |= after(line, "#[Values are nanoseconds]") != NULL;
    read_origin(reader, line);
    const char *start = after(line, "#[StartTime:");
    const char *time = start ? start : after(line, "#[BaseTime:");
    if (!time)
        return 0;
    if (start && reader->in_intervals) /* Another log was appended to this one. */
        reader->base_s = NAN;
    reader->in_intervals = reader->marked = false;
    if (!parse_seconds(time, " ]", start ? &reader->start_s : &reader->base_s))
        return lp_error_invalid(err, "expected seconds since 1970, such as 1441812279.474");
    return 0;
}

static int split_interval(char *line, struct interval *out, struct lp_error *err)
{
    out->tag = after(line, "Tag=") ? after(strsep(&line, ","), "Tag=") : "";
    char *fields[4] = {0};
    for (size_t i = 0; line && i < LP_COUNT(fields); i++)
        fields[i] = trim(strsep(&line, ","));
    if (line || !fields[3])
        return lp_error_invalid(err, "expected an interval: start, length, maximum and histogram, "
                                     "with commas between them and dots in the numbers");
    if (!parse_seconds(fields[0], "", &out->start_s))
        return lp_error_invalid(err, "the interval's start is not a number of seconds");
    if (!parse_seconds(fields[1], "", &out->length_s) || out->length_s < 0)
        return lp_error_invalid(err, "the interval's length is not a number of seconds");
    out->histogram = fields[3];
    return 0;
}

/* Makes the start absolute, by the rules of the Java reader. */
static void location(struct reader *reader, struct interval *interval)
{
    if (isnan(reader->base_s))
        reader->base_s = interval->start_s < reader->start_s - YEAR_S ? reader->start_s : 0;
    interval->start_s += reader->base_s;
    if (isnan(reader->start_s))
        reader->start_s = interval->start_s;
    reader->in_intervals = true;
}

/* Whether no other run would have such samples at that time. */
static bool is_telling(const struct interval *interval, const struct lp_histogram *samples)
{
    return samples->bin_count >= (interval->start_s < YEAR_S ? TELLING_BINS : 1);
}

/* As when a log was appended to itself. */
static bool starts_again(struct reader *reader, const struct interval *interval)
{
    LP_AUTO(lp_freep)
    char *text = lp_format("%s,%.3f,%s", interval->tag, interval->start_s, interval->histogram);
    if (reader->first)
        return strcmp(reader->first, text) == 0;
    reader->first = LP_TAKE(text);
    return false;
}

static const char *reason_to_skip(const struct reader *reader, const struct interval *interval)
{
    const struct lp_hlog_options *options = reader->options;
    if (options->tag && strcmp(options->tag, interval->tag) != 0)
        return "other_tag";
    double offset_s = round((interval->start_s - reader->start_s) * 1e5) / 1e5;
    return offset_s < options->from_s || offset_s > options->to_s ? "outside_range" : NULL;
}

static struct lp_row *row_for(struct reader *reader, const char *tag)
{
    const char *name = *tag ? tag : "untagged";
    name = reader->options->job ? reader->options->job : name;
    const char *op = reader->options->op ? reader->options->op : "unknown";
    const uint32_t index = lp_interner_add(&reader->names, lp_slice_of(name));
    if (index < reader->step->row_count)
        return &reader->step->rows[index];
    struct lp_row *row = LP_APPEND(reader->step->rows, reader->step->row_count);
    *row = (struct lp_row){
        .name = lp_strdup(name),
        .op = lp_strdup(op),
        .rate = NAN,
        .unknown = {.outcomes = true, .warmup = true, .bytes = true, .service = true},
    };
    return row;
}

static void add_time(struct lp_spans *ran, const struct interval *interval)
{
    struct lp_span span = {lp_span_ns(interval->start_s),
                           lp_span_ns(interval->start_s + interval->length_s)};
    uint64_t last_ns = ran->count ? ran->items[ran->count - 1].end_ns : span.start_ns;
    if (span.start_ns > last_ns && span.start_ns - last_ns <= CRACK_NS)
        span.start_ns = last_ns;
    lp_spans_add(ran, span);
}

/* A log that is still being written keeps its first samples, so they name all its copies. */
static void note_opening(struct reader *reader, const struct interval *interval,
                         const struct lp_row *row)
{
    uint64_t hash = lp_random_derive(reader->opening ^ lp_span_ns(interval->start_s),
                                     lp_span_ns(interval->length_s));
    hash = lp_hash_text(lp_hash_text(hash, interval->tag), interval->histogram);
    reader->opening = hash;
    lp_mark_add(reader->account, LP_MARK_HAS, hash);
    if (is_telling(interval, &row->latency))
        reader->account->id = lp_format("%016" PRIx64, hash);
}

/* Stretches of one log that overlap share the first interval of the later one. False if the log
 * itself has had this interval before. */
static bool mark_interval(struct reader *reader, const struct interval *interval,
                          const struct lp_histogram *samples)
{
    const uint64_t start_ms = (lp_span_ns(interval->start_s) + LP_MS / 2) / LP_MS;
    const uint64_t hash = lp_hash_samples(start_ms, samples);
    const uint64_t tagged = lp_hash_text(hash, interval->tag);
    const double bits = lp_samples_bits(samples);
    const bool tells =
        bits >= ANY_INTERVAL_BITS ||
        (!reader->marked && (interval->start_s >= YEAR_S || bits >= FIRST_INTERVAL_BITS));
    reader->marked = true;
    /* An export of one row has no tag, and an export of all of them has. */
    lp_mark_add(reader->account, tells ? LP_MARK_BOTH : LP_MARK_HAS,
                reader->exported_from ? hash ^ reader->exported_from : tagged);
    lp_mark_samples(reader->account, samples, true);
    const uint32_t before = reader->seen.count;
    return bits < ANY_INTERVAL_BITS ||
           lp_interner_add(&reader->seen,
                           (struct lp_slice){(const char *)&tagged, sizeof tagged}) == before;
}

static int read_interval(struct reader *reader, char *line, struct lp_error *err)
{
    struct interval interval = {0};
    int rc = split_interval(line, &interval, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_histogram_done) struct lp_histogram histogram = {0};
    rc = lp_hdr_decode_in(interval.histogram, LP_MAX(reader->options->unit_ns, 1), &histogram, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "damaged histogram");
    reader->samples += histogram.count;
    if (reader->samples > INT64_MAX)
        return lp_error_invalid(err, "the counts add up to more than 2^63");

    location(reader, &interval);
    if (is_telling(&interval, &histogram) && starts_again(reader, &interval))
        return lp_error_invalid(err, "the log starts again, and would count twice");
    const char *reason = reason_to_skip(reader, &interval);
    if (reason) {
        lp_reasons_add(&reader->account->reasons, reason, 1, NULL);
        return 0;
    }
    struct lp_row *row = row_for(reader, interval.tag);
    if (reader->step->row_count > TAGS_MAX)
        return lp_error_invalid(
            err, "more tags than the limit, %d; choose one with --tag, or join them with --job",
            TAGS_MAX);
    if (histogram.count > 0 && !mark_interval(reader, &interval, &histogram))
        return lp_error_invalid(err, "the log repeats an interval, which would count twice");
    lp_histogram_merge(&row->latency, &histogram);
    if (!reader->account->id && histogram.count > 0)
        note_opening(reader, &interval, row);
    add_time(&row->ran, &interval);
    reader->undated |= interval.start_s < YEAR_S;
    reader->account->used++;
    return 0;
}

static int read_line(struct reader *reader, struct lp_slice text, struct lp_error *err)
{
    if (memchr(text.data, '\0', text.size))
        return lp_error_invalid(err, "a NUL byte; the file is damaged");
    LP_AUTO(lp_freep) char *copy = lp_strndup(text.data, text.size);
    char *line = trim(copy);
    if (*line == '#')
        return read_comment(reader, line, err);
    if (!*line || after(line + (*line == '"'), "StartTimestamp"))
        return 0;
    return read_interval(reader, line, err);
}

static void finish_rows(const struct reader *reader)
{
    LP_AUTO(lp_spans_done) struct lp_spans all = {0};
    for (size_t i = 0; i < reader->step->row_count; i++) {
        struct lp_row *row = &reader->step->rows[i];
        double length_s = lp_spans_length_s(&row->ran);
        row->due = row->ok = row->sent_in_window = row->latency.count;
        row->active_s = length_s > 0 ? length_s : NAN;
        row->per_second = (double)row->ok / row->active_s;
        lp_spans_merge(&all, &row->ran);
        if (reader->undated)
            lp_spans_done(&row->ran);
    }
    reader->step->window_s = lp_spans_length_s(&all) > 0 ? lp_spans_length_s(&all) : NAN;
}

static void state_unit(const struct reader *reader, struct lp_result *result)
{
    uint64_t unit_ns = reader->options->unit_ns;
    reader->account->latency =
        lp_format("units of %s", lp_units_exact_integer(LP_MAX(unit_ns, 1), LP_UNIT_DURATION).text);
    if (unit_ns == 0 && !reader->states_unit)
        lp_warnings_add(&result->warnings, "assumed_unit",
                        "an .hlog has no unit, so nanoseconds are assumed; --unit gives another");
}

/* Fills an empty load result, which is the caller's to release even after an error, and counts each
 * interval in `account`, whose `id` becomes that of the first dated one with samples, if any is
 * used. Errors start "NAME:LINE". */
static int read_log(const struct lp_input *input, const struct lp_hlog_options *options,
                    struct lp_result *result, struct lp_input_summary *account,
                    struct lp_error *err)
{
    struct lp_step *step = LP_APPEND(lp_load_of(result)->steps, lp_load_of(result)->step_count);
    *step = (struct lp_step){
        .repeat = 1, .agents_expected = 1, .agents_reported = 1, .cpu_s = NAN, .busy = NAN};
    LP_AUTO(reader_done)
    struct reader reader = {options, step, account, .start_s = NAN, .base_s = NAN};
    struct lp_slice rest = {input->data, input->size};
    for (size_t line = 1; rest.size > 0; line++) {
        int rc = read_line(&reader, lp_lines_take(&rest), err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s:%zu", input->name, line);
    }
    if (account->used == 0)
        return lp_error_invalid(err, "%s: %s", input->name,
                                account->reasons.count ? "--tag, --from and --to leave no interval"
                                                       : "the log has no intervals");
    /* A log too short to have an opening of its own is a copy if all of it opens another. */
    if (!account->id && reader.opening)
        lp_mark_add(account, LP_MARK_FORBIDS, reader.opening);
    finish_rows(&reader);
    state_unit(&reader, result);
    return 0;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const char *text = sample->text.data;
    return strstr(text, "HIST") || strstr(text, "StartTimestamp") || strstr(text, "#[StartTime:") ||
           strstr(text, "#[Histogram log");
}

static int read_load(const struct lp_load_reading *reading, struct lp_error *err)
{
    return read_log(reading->input, reading->options, reading->result, reading->account, err);
}

const struct lp_file_format lp_hlog_format = {
    .name = "hlog",
    .sniff = sniff,
    .read_load = read_load,
};
