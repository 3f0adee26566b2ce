#include "compat/fio/requests.h"

#include <math.h>
#include <string.h>

#include "base/distribution.h"
#include "compat/fio/features.h"
#include "compat/fio/number.h"
#include "compat/put.h"

/* The request sizes of a fio section in one direction, from bssplit, bsrange or bs. */

struct sizes {
    struct lp_node *node; /* Owned: a value for `reqsize`. */
    uint64_t least_bytes;
    double mean_bytes;
};

enum {
    DEFAULT_BYTES = 4096
};

struct split {
    uint64_t bytes[LP_DISTRIBUTION_VALUES];
    double weights[LP_DISTRIBUTION_VALUES];
    size_t count;
};

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_exact_integer(bytes, LP_UNIT_BYTES);
}

static int parse_size(const struct lp_fio_value *value, const char *text, uint64_t *out,
                      struct lp_error *err)
{
    if (lp_fio_number_parse(text, value->kb_base, out, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", value->line->location, value->line->key);
    return *out ? 0 : lp_fio_invalid(value->line, err, "a request cannot be empty");
}

static struct sizes fixed(uint64_t bytes, const char *location)
{
    return (struct sizes){lp_node_scalar(size_text(bytes).text, location), bytes, (double)bytes};
}

static struct sizes weighted(const struct split *split, const char *location)
{
    if (split->count == 1)
        return fixed(split->bytes[0], location);
    struct sizes sizes = {lp_node_new(LP_NODE_MAP, location), UINT64_MAX, 0};
    struct lp_node *map = lp_node_put(sizes.node, "weighted", lp_node_new(LP_NODE_MAP, location));
    double total = 0;
    for (size_t i = 0; i < split->count; i++) {
        double weight = 0; /* A size may be listed twice. */
        for (size_t same = 0; same <= i; same++)
            weight += split->bytes[same] == split->bytes[i] ? split->weights[same] : 0;
        lp_node_put(map, size_text(split->bytes[i]).text,
                    lp_node_scalar(lp_units_exact(weight, LP_UNIT_COUNT).text, location));
        sizes.least_bytes = LP_MIN(sizes.least_bytes, split->bytes[i]);
        sizes.mean_bytes += (double)split->bytes[i] * split->weights[i];
        total += split->weights[i];
    }
    sizes.mean_bytes /= total;
    return sizes;
}

/* "SIZE/PERCENT", "SIZE/" or "SIZE". */
static int add_part(const struct lp_fio_value *value, char *part, struct split *split,
                    struct lp_error *err)
{
    if (split->count == LP_DISTRIBUTION_VALUES)
        return lp_fio_invalid(value->line, err, "more than %d sizes", LP_DISTRIBUTION_VALUES);
    int rc = parse_size(value, strsep(&part, "/"), &split->bytes[split->count], err);
    uint64_t percent = 0;
    if (rc == 0 && part && *part &&
        (lp_fio_number_parse(part, value->kb_base, &percent, err) < 0 || percent > 100))
        return lp_fio_invalid(value->line, err, "\"%s\" is not a number from 0 to 100", part);
    split->weights[split->count++] = (double)percent;
    return rc;
}

static int read_split(const struct lp_fio_value *value, struct sizes *out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = lp_strdup(value->text);
    struct split split = {0};
    double left = 100;
    size_t blanks = 0;
    for (char *rest = text; rest && *rest;) {
        int rc = add_part(value, strsep(&rest, ":"), &split, err);
        if (rc < 0)
            return rc;
        left -= split.weights[split.count - 1];
        blanks += split.weights[split.count - 1] == 0;
    }
    if (left < 0)
        return lp_fio_invalid(value->line, err, "the shares add up to more than 100");
    for (size_t i = 0; i < split.count; i++)
        if (split.weights[i] == 0)
            split.weights[i] = left / (double)blanks;
    *out = weighted(&split, value->line->location);
    return 0;
}

static struct sizes uniform(uint64_t low, uint64_t high, const char *location)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, location);
    struct lp_node *ends = lp_node_put(map, "uniform", lp_node_new(LP_NODE_LIST, location));
    lp_node_append(ends, lp_node_scalar(size_text(low).text, location));
    lp_node_append(ends, lp_node_scalar(size_text(high).text, location));
    return (struct sizes){map, low, (double)(low + high) / 2};
}

static int read_range(const struct lp_fio_value *value, struct sizes *out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = lp_strdup(value->text);
    char *rest = text;
    uint64_t ends[2] = {0};
    int rc = parse_size(value, strsep(&rest, "-:"), &ends[0], err);
    if (rc == 0)
        rc = parse_size(value, rest ? rest : text, &ends[1], err);
    if (rc < 0)
        return rc;

    uint64_t low = LP_MIN(ends[0], ends[1]);
    uint64_t count = LP_MAX(ends[0], ends[1]) / low;
    if (low == 512 || low == 4096) { /* The steps of a uniform draw. */
        *out = uniform(low, low * count, value->line->location);
        return 0;
    }
    if (count > LP_DISTRIBUTION_VALUES)
        return lp_fio_invalid(value->line, err,
                              "a range of more than %d sizes must start at 512 or 4k",
                              LP_DISTRIBUTION_VALUES);
    struct split split = {0};
    for (; split.count < count; split.count++) {
        split.bytes[split.count] = low * (split.count + 1);
        split.weights[split.count] = 1;
    }
    *out = weighted(&split, value->line->location);
    return 0;
}

static int read_direction_sizes(const struct lp_fio_section *section, enum lp_fio_direction way,
                                struct sizes *out, struct lp_error *err)
{
    const struct lp_fio_value *split = lp_fio_paired(section, LP_FIO_BSSPLIT, way);
    const struct lp_fio_value *range = lp_fio_paired(section, LP_FIO_BSRANGE, way);
    const struct lp_fio_value *size = lp_fio_paired(section, LP_FIO_BS, way);
    if (split->line)
        return read_split(split, out, err);
    if (range->line)
        return read_range(range, out, err);
    if (size->line && size->number == 0)
        return lp_fio_invalid(size->line, err, "a request cannot be empty");
    *out = size->line ? fixed(size->number, size->line->location)
                      : fixed(DEFAULT_BYTES, section->header->location);
    return 0;
}

struct reading {
    const struct lp_fio_section *section;
    struct lp_warnings *warnings;
    struct lp_fio_requests result;
    char rw[sizeof "randtrimwrite"]; /* Without what follows a colon. */
    bool is_random;
    double shares[2]; /* By direction. */
    double mean_bytes[2], least_bytes[2];
};

void lp_fio_requests_done(struct lp_fio_requests *requests)
{
    lp_node_free(requests->job);
    *requests = (struct lp_fio_requests){0};
}

static bool is_one_of(const struct lp_fio_section *section, enum lp_fio_id id, const char *list)
{
    const char *text = section->values[id].text;
    return text && lp_fio_options_index(list, text) >= 0;
}

static bool verifies(const struct lp_fio_section *section)
{
    if (!section->values[LP_FIO_VERIFY].line)
        return section->values[LP_FIO_VERIFY_PATTERN].line != NULL;
    return !is_one_of(section, LP_FIO_VERIFY, "0 null");
}

const char *lp_fio_small_file_op(const struct lp_fio_section *section)
{
    return is_one_of(section, LP_FIO_IOENGINE, "filecreate")   ? "create"
           : is_one_of(section, LP_FIO_IOENGINE, "filestat")   ? "stat"
           : is_one_of(section, LP_FIO_IOENGINE, "filedelete") ? "unlink"
                                                               : NULL;
}

static bool is_mixed(const struct reading *reading)
{
    return reading->shares[LP_FIO_READS] > 0 && reading->shares[LP_FIO_WRITES] > 0;
}

static bool is_rw(const struct reading *reading, const char *list)
{
    return lp_fio_options_index(list, reading->rw) >= 0;
}

static int read_type(struct reading *reading, struct lp_error *err)
{
    static const char choices[] =
        "read write rw randread randwrite randrw readwrite trim randtrim trimwrite randtrimwrite";
    const struct lp_fio_section *section = reading->section;
    const struct lp_fio_value *rw = &section->values[LP_FIO_RW];
    const char *text = rw->line ? rw->text : "read";
    size_t length = strcspn(text, ":");
    if (length < sizeof reading->rw)
        memcpy(reading->rw, text, length);
    if (!is_rw(reading, choices))
        return lp_fio_invalid(rw->line, err, "%s is not supported; the choices are: %s", text,
                              choices);
    bool trims = is_rw(reading, "trim* randtrim*");
    bool only_checks = verifies(section) && lp_fio_number(section, LP_FIO_VERIFY_ONLY);
    reading->result.writes = !only_checks && !is_rw(reading, "read randread");
    reading->result.reads = only_checks || !(trims || is_rw(reading, "write randwrite"));
    reading->result.trims_first = !only_checks && is_rw(reading, "trimwrite randtrimwrite");
    if (trims && !only_checks)
        lp_put_text(reading->result.job, "trim", reading->result.trims_first ? "before" : "only",
                    rw->line);
    const struct lp_fio_value *mix = &section->values[LP_FIO_RWMIXREAD];
    uint64_t percent = reading->result.reads ? 100 : 0;
    if (reading->result.reads && reading->result.writes)
        percent = mix->line ? mix->number : 50;
    reading->shares[LP_FIO_READS] = (double)percent / 100;
    reading->shares[LP_FIO_WRITES] = (double)(100 - percent) / 100;
    reading->is_random = is_rw(reading, "rand*");

    static const char *const types[][2] = {
        {"seqwrite", "randwrite"}, {"rw", "randrw"}, {"seqread", "randread"}};
    lp_put_text(reading->result.job, "type",
                types[(percent > 0) + (percent == 100)][reading->is_random],
                lp_fio_line(section, LP_FIO_RW));
    return 0;
}

static int read_sizes(struct reading *reading, struct lp_error *err)
{
    struct lp_fio_requests *result = &reading->result;
    result->least_bytes = UINT64_MAX;
    bool is_drawn = false;
    for (enum lp_fio_direction way = LP_FIO_READS; way <= LP_FIO_WRITES; way++) {
        if (reading->shares[way] == 0)
            continue;
        struct sizes sizes = {0};
        int rc = read_direction_sizes(reading->section, way, &sizes, err);
        if (rc < 0)
            return rc;
        bool second = way == LP_FIO_WRITES && is_mixed(reading);
        lp_node_put(result->job, second ? "write_reqsize" : "reqsize", sizes.node);
        is_drawn |= !sizes.node->text;
        if (second && is_drawn && sizes.least_bytes != result->least_bytes)
            lp_warnings_add(reading->warnings, "approximated",
                            "%s: where drawn reads and writes differ in their least size, a pass "
                            "moves about size bytes but does not cover every block",
                            sizes.node->location);
        result->least_bytes = LP_MIN(result->least_bytes, sizes.least_bytes);
        reading->mean_bytes[way] = sizes.mean_bytes;
        reading->least_bytes[way] = (double)sizes.least_bytes;
    }
    if (is_drawn || reading->is_random)
        lp_put_text(result->job, "offset_style", "fio", lp_fio_line(reading->section, LP_FIO_RW));
    return 0;
}

/* fio adds the size after the colon to the end of each request. */
static int read_stride(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_value *rw = &reading->section->values[LP_FIO_RW];
    const char *text = rw->line ? strchr(rw->text, ':') : NULL;
    if (!text)
        return 0;
    bool is_negative = text[1] == '-';
    uint64_t bytes = 0;
    if (lp_fio_number_parse(text + 1 + is_negative, rw->kb_base, &bytes, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", rw->line->location, rw->line->key);
    uint64_t back = is_negative ? 2 * reading->result.least_bytes : 0;
    double mean = fmax(reading->mean_bytes[LP_FIO_READS], reading->mean_bytes[LP_FIO_WRITES]);
    if (reading->is_random && bytes == 1 && !is_negative)
        return 0;
    if (reading->is_random || bytes < back ||
        (is_negative && mean > (double)reading->result.least_bytes))
        return lp_fio_invalid(rw->line, err,
                              "%s is not supported: a sequential job can skip forward, or go back "
                              "by at least two requests of one size",
                              rw->text);
    lp_put_flag(reading->result.job, "backward", is_negative, rw->line);
    lp_put_integer(reading->result.job, "skip", bytes - back, LP_UNIT_BYTES, rw->line);
    return 0;
}

static void put_percent(struct lp_node *job, const char *key, const struct lp_fio_value *value)
{
    if (value->number)
        lp_put_double(job, key, (double)value->number / 100, LP_UNIT_FRACTION, value->line);
}

static int read_pattern(const struct lp_fio_value *pattern, struct lp_node *job,
                        struct lp_error *err)
{
    const char *text = pattern->text;
    size_t length = strlen(text);
    bool is_quoted = length > 2 && *text == '"' && strchr(text + 1, '"') == text + length - 1;
    if (is_quoted == (strncasecmp(text + is_quoted, "0x", 2) == 0))
        return lp_fio_invalid(pattern->line, err, "%s is not supported: give 0xHEX or \"TEXT\"",
                              text);
    LP_AUTO(lp_freep) char *bare = is_quoted ? lp_strndup(text + 1, length - 2) : lp_strdup(text);
    lp_put_text(job, "data_pattern", bare, pattern->line);
    return 0;
}

static int read_data(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_section *section = reading->section;
    const struct lp_fio_value *values = section->values;
    struct lp_node *job = reading->result.job;
    if (verifies(section)) {
        const struct lp_node *pattern = values[LP_FIO_VERIFY_PATTERN].line;
        if (pattern)
            lp_warnings_add(reading->warnings, "approximated",
                            "%s: verify_pattern: blocks are written and checked in longpole's own "
                            "format, which does not hold the pattern and does not compress",
                            pattern->location);
        lp_put_flag(job, "verify", true, pattern ? pattern : values[LP_FIO_VERIFY].line);
        return 0; /* As in fio, it decides what is written. */
    }
    if (values[LP_FIO_PATTERN].line && !values[LP_FIO_COMPRESS].number)
        return read_pattern(&values[LP_FIO_PATTERN], job, err);
    if (values[LP_FIO_ZERO_BUFFERS].number)
        lp_put_double(job, "compressible", 1, LP_UNIT_FRACTION, values[LP_FIO_ZERO_BUFFERS].line);
    put_percent(job, "compressible", &values[LP_FIO_COMPRESS]);
    put_percent(job, "duplicates", &values[LP_FIO_DEDUPE]);
    if (reading->result.writes && !values[LP_FIO_REFILL].number &&
        !lp_node_get(job, "compressible") && !lp_node_get(job, "duplicates"))
        lp_put_flag(job, "scramble", true, lp_fio_line(section, LP_FIO_REFILL));
    return 0;
}

static int read_depth(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_section *section = reading->section;
    const struct lp_fio_value *depth = &section->values[LP_FIO_IODEPTH];
    if (depth->line && depth->number == 0)
        return lp_fio_invalid(depth->line, err, "it must be at least 1");
    bool queues = is_one_of(section, LP_FIO_IOENGINE, "libaio io_uring posixaio null");
    reading->result.depth = depth->line && queues ? depth->number : 1;
    if (depth->line && depth->number > 1 && !queues)
        lp_warnings_add(reading->warnings, "ignored",
                        "%s: iodepth is ignored, as in fio: a synchronous ioengine has depth 1",
                        depth->line->key_location);
    return 0;
}

/* What an engine does with its depth. The C library makes posixaio's calls to a file one at a
 * time, and libaio makes a buffered call while it submits it. */
static int read_calls(struct reading *reading, struct lp_error *err)
{
    (void)err;
    const struct lp_fio_section *section = reading->section;
    const struct lp_node *line = lp_fio_line(section, LP_FIO_IOENGINE);
    if (reading->result.depth == 1)
        return 0;
    const struct lp_fio_value *batch = &section->values[LP_FIO_BATCH_SUBMIT];
    const struct lp_fio_value *reaped = &section->values[LP_FIO_BATCH_COMPLETE];
    if (!reading->is_random &&
        (!batch->line || batch->number == 1 || !reaped->line || reaped->number == 1))
        lp_put_flag(reading->result.job, "batch_submit", false, line);
    if (is_one_of(section, LP_FIO_IOENGINE, "io_uring"))
        lp_put_text(reading->result.job, "calls", "queued", line);
    else if (is_one_of(section, LP_FIO_IOENGINE, "posixaio") ||
             !lp_fio_number(section, LP_FIO_DIRECT) || reading->result.trims_first)
        lp_put_text(reading->result.job, "calls", "serial", line);
    return 0;
}

/* fio holds each direction to its own rate, so in a mixed job the two rates set the mix. */
static int mix_by_rates(struct reading *reading, const double rates[2], struct lp_error *err)
{
    const struct lp_node *line = reading->result.rate_line;
    if (rates[LP_FIO_READS] == 0 || rates[LP_FIO_WRITES] == 0)
        return lp_fio_invalid(line, err, "a mixed job needs a rate for both directions or neither");
    double share = rates[LP_FIO_READS] / reading->result.per_second;
    const struct lp_node *mix = reading->section->values[LP_FIO_RWMIXREAD].line;
    if (mix && fabs(share - reading->shares[LP_FIO_READS]) > 0.005)
        lp_warnings_add(reading->warnings, "ignored",
                        "%s: %s is ignored while the disk keeps up, as in fio: %s holds for "
                        "reads and writes separately, which makes %.0f%% reads",
                        mix->key_location, mix->key, line->key, share * 100);
    lp_put_double(reading->result.job, "cap_read_share", share, LP_UNIT_FRACTION, line);
    return 0;
}

static int read_rate(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_section *section = reading->section;
    struct lp_fio_requests *result = &reading->result;
    double rates[2] = {0};
    bool is_poisson = is_one_of(section, LP_FIO_RATE_PROCESS, "poisson");
    for (enum lp_fio_direction way = LP_FIO_READS; way <= LP_FIO_WRITES; way++) {
        const struct lp_fio_value *bytes = lp_fio_paired(section, LP_FIO_RATE, way);
        const struct lp_fio_value *count = lp_fio_paired(section, LP_FIO_RATE_IOPS, way);
        if (bytes->number && count->number)
            return lp_fio_invalid(count->line, err, "rate is given too; give one or the other");
        if (reading->shares[way] == 0 || (!bytes->number && !count->number))
            continue;
        /* fio caps bytes, and takes each request of rate_iops, or of Poisson's, as the least. */
        double least = reading->least_bytes[way];
        rates[way] = ((double)count->number * least + (double)bytes->number) /
                     (is_poisson ? least : reading->mean_bytes[way]);
        result->per_second += rates[way] * (1 + result->trims_first);
        result->rate_line = bytes->number ? bytes->line : count->line;
    }
    if (!result->rate_line)
        return 0;
    lp_put_flag(result->job, "rate_cap", true, result->rate_line);
    if (is_poisson)
        lp_put_text(result->job, "arrivals", "poisson", lp_fio_line(section, LP_FIO_RATE_PROCESS));
    return is_mixed(reading) ? mix_by_rates(reading, rates, err) : 0;
}

static int read_least_rate(struct reading *reading, struct lp_error *err)
{
    (void)err;
    struct lp_fio_requests *result = &reading->result;
    for (enum lp_fio_direction way = LP_FIO_READS; way <= LP_FIO_WRITES; way++) {
        const struct lp_fio_value *bytes = lp_fio_paired(reading->section, LP_FIO_RATE_MIN, way);
        const struct lp_fio_value *count =
            lp_fio_paired(reading->section, LP_FIO_RATE_IOPS_MIN, way);
        if (reading->shares[way] == 0 || (!bytes->number && !count->number))
            continue;
        result->least_per_second +=
            fmax((double)count->number, (double)bytes->number / reading->mean_bytes[way]);
        result->least_rate_line = bytes->number ? bytes->line : count->line;
    }
    if (result->least_rate_line)
        lp_warnings_add(reading->warnings, "approximated",
                        "%s: %s is judged by the job's mean rate, where fio judges each rate_cycle",
                        result->least_rate_line->key_location, result->least_rate_line->key);
    return 0;
}

static int read_offsets(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_section *section = reading->section;
    const struct lp_fio_value *shape = &section->values[LP_FIO_RANDOM_DISTRIBUTION];
    struct lp_node *job = reading->result.job;
    if (!reading->is_random)
        return 0;
    const struct lp_fio_value *align = &section->values[LP_FIO_BLOCKALIGN];
    bool is_realigned = align->number && align->number != reading->result.least_bytes;
    if (is_realigned)
        lp_put_integer(job, "align", align->number, LP_UNIT_BYTES, align->line);
    if (!shape->line || strcmp(shape->text, "random") == 0) {
        lp_put_text(job, "offsets",
                    is_realigned || lp_fio_number(section, LP_FIO_NORANDOMMAP) ? "uniform"
                                                                               : "shuffled",
                    lp_fio_line(section, LP_FIO_NORANDOMMAP));
        return 0;
    }
    const char *colon = strchr(shape->text, ':');
    if (is_one_of(section, LP_FIO_RANDOM_DISTRIBUTION, "zoned:*")) {
        lp_put_text(job, "zones", colon + 1, shape->line);
        return 0;
    }
    if (is_one_of(section, LP_FIO_RANDOM_DISTRIBUTION, "sequence:*")) {
        LP_AUTO(lp_freep) char *list = lp_strdup(colon + 1);
        for (char *comma = list; (comma = strchr(comma, ','));)
            *comma = ':';
        lp_put_text(job, "sequence", list, shape->line);
        lp_put_flag(job, "sequence_advances", lp_fio_number(section, LP_FIO_SEQUENCE_STRIDE),
                    shape->line);
        return 0;
    }
    if (!is_one_of(section, LP_FIO_RANDOM_DISTRIBUTION, "zipf zipf:*") ||
        colon != strrchr(shape->text, ':'))
        return lp_fio_invalid(
            shape->line, err,
            "%s is not supported; the choices are: random zipf:THETA zoned:LIST sequence:LIST",
            shape->text);
    lp_put_text(job, "offsets", "zipf", shape->line);
    lp_node_put(job, "zipf_exponent",
                lp_node_scalar(colon ? colon + 1 : "1.1", shape->line->location));
    return 0;
}

/* Whether the section sets the option and it counts: fio 3.33 opens the file of a job that trims
 * without its flags, and sends no sync between that job's requests. */
static bool applies(const struct reading *reading, enum lp_fio_id id, bool is_set)
{
    if (!is_set || !lp_node_get(reading->result.job, "trim"))
        return is_set;
    const struct lp_node *line = lp_fio_line(reading->section, id);
    if (reading->result.trims_first)
        lp_warnings_add(reading->warnings, "ignored",
                        "%s: %s is ignored with rw=%s, as in fio 3.33; later versions of fio "
                        "follow it, and so does a plan with trim: before",
                        line->key_location, line->key, reading->rw);
    return false;
}

static int read_syncs(struct reading *reading, struct lp_error *err)
{
    const struct lp_fio_value *full = &reading->section->values[LP_FIO_FSYNC];
    const struct lp_fio_value *data = &reading->section->values[LP_FIO_FDATASYNC];
    const struct lp_fio_value *every = full->number ? full : data;
    for (enum lp_fio_id id = LP_FIO_END_FSYNC; id <= LP_FIO_FSYNC_ON_CLOSE; id++)
        if (reading->shares[LP_FIO_WRITES] > 0 && !is_rw(reading, "trim randtrim") &&
            lp_fio_number(reading->section, id))
            lp_put_flag(reading->result.job, "end_sync", true, lp_fio_line(reading->section, id));
    if (reading->shares[LP_FIO_WRITES] == 0 ||
        !applies(reading, full->number ? LP_FIO_FSYNC : LP_FIO_FDATASYNC, every->number > 0))
        return 0;
    if (full->number && data->number)
        return lp_fio_invalid(data->line, err, "fsync is given too; a job can have only one");
    lp_put_integer(reading->result.job, "sync_every", every->number, LP_UNIT_COUNT, every->line);
    bool is_always_full = is_one_of(reading->section, LP_FIO_IOENGINE, "posixaio");
    lp_put_text(reading->result.job, "sync_type", is_always_full ? "fsync" : every->line->key,
                every->line);
    bool queues = is_one_of(reading->section, LP_FIO_IOENGINE, "io_uring posixaio");
    lp_put_text(reading->result.job, "sync_style", queues ? "repeated" : "blocking", every->line);
    return 0;
}

static void read_open_flags(const struct reading *reading)
{
    const struct lp_fio_section *section = reading->section;
    struct lp_node *job = reading->result.job;
    bool is_left_empty = !reading->result.reads && lp_fio_number(section, LP_FIO_CREATE_ON_OPEN);
    if (is_one_of(section, LP_FIO_FALLOCATE, "keep"))
        lp_warnings_add(reading->warnings, "approximated",
                        "%s: fallocate: writes extend the file as in fio, but its blocks are not "
                        "allocated ahead",
                        lp_fio_line(section, LP_FIO_FALLOCATE)->location);
    lp_put_flag(job, "options.direct",
                applies(reading, LP_FIO_DIRECT, lp_fio_number(section, LP_FIO_DIRECT)),
                lp_fio_line(section, LP_FIO_DIRECT));
    lp_put_flag(job, "options.invalidate", lp_fio_is_left_on(section, LP_FIO_INVALIDATE),
                lp_fio_line(section, LP_FIO_INVALIDATE));
    lp_put_flag(job, "options.fallocate",
                !is_left_empty && !is_one_of(section, LP_FIO_FALLOCATE, "none 0 keep"),
                lp_fio_line(section, LP_FIO_FALLOCATE));
    if (applies(reading, LP_FIO_SYNC, is_one_of(section, LP_FIO_SYNC, "1 sync")))
        lp_put_flag(job, "options.sync", true, lp_fio_line(section, LP_FIO_SYNC));
    if (applies(reading, LP_FIO_SYNC, is_one_of(section, LP_FIO_SYNC, "dsync")))
        lp_put_flag(job, "options.dsync", true, lp_fio_line(section, LP_FIO_SYNC));
}

int lp_fio_requests_read(const struct lp_fio_section *section, struct lp_fio_requests *out,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    static int (*const readers[])(struct reading *, struct lp_error *) = {
        read_type,  read_sizes, read_stride,  read_data,  read_depth,
        read_calls, read_rate,  read_offsets, read_syncs, read_least_rate,
    };
    LP_AUTO(lp_node_freep)
    struct lp_node *job = lp_node_new(LP_NODE_MAP, section->header->location);
    struct reading reading = {.section = section, .warnings = warnings, .result.job = job};
    for (size_t i = 0; i < LP_COUNT(readers); i++) {
        int rc = readers[i](&reading, err);
        if (rc < 0)
            return rc;
    }
    if (is_mixed(&reading)) {
        lp_put_double(job, "read_share", reading.shares[LP_FIO_READS], LP_UNIT_FRACTION,
                      lp_fio_line(section, LP_FIO_RWMIXREAD));
        lp_put_flag(job, "options.atime", true, lp_fio_line(section, LP_FIO_RW));
        /* Syncs, read-ahead and clones that share a commit all depend on the order. */
        lp_put_flag(job, "random_mix", true, lp_fio_line(section, LP_FIO_RW));
    }
    read_open_flags(&reading);
    int rc = lp_fio_features_read(section, &reading.result, err);
    if (rc < 0)
        return rc;
    *out = reading.result;
    out->job = LP_TAKE(job);
    return 0;
}
