#include "compat/fio/features.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "compat/fio/number.h"
#include "compat/put.h"

enum {
    REALTIME_CLASS = 1,
    BEST_EFFORT_CLASS = 2,
    DEFAULT_SET_PERCENT = 5,
};

static void put_number(struct lp_node *job, const char *key, const struct lp_fio_value *value,
                       enum lp_unit unit)
{
    if (value->number)
        lp_put_integer(job, key, value->number, unit, value->line);
}

static int write_priority(FILE *out, uint64_t class, uint64_t level, uint64_t hint,
                          const struct lp_node *line, struct lp_error *err)
{
    static const char *const classes[] = {"realtime", "best-effort", "idle"};
    if (class == 0 || class > LP_COUNT(classes))
        return lp_fio_invalid(line, err, "a class is 1, 2 or 3");
    fprintf(out, "%s.%ju", classes[class - 1], (uintmax_t)level);
    if (hint)
        fprintf(out, ".%ju", (uintmax_t)hint);
    return 0;
}

static int read_priority(const struct lp_fio_section *section, struct lp_node *job,
                         struct lp_error *err)
{
    uint64_t class = lp_fio_number(section, LP_FIO_PRIOCLASS);
    uint64_t level = lp_fio_number(section, LP_FIO_PRIO);
    if (!class && !level)
        return 0;
    const struct lp_node *line = lp_fio_line(section, class ? LP_FIO_PRIOCLASS : LP_FIO_PRIO);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    int rc = write_priority(out, class ? class : BEST_EFFORT_CLASS, level,
                            lp_fio_number(section, LP_FIO_PRIOHINT), line, err);
    fclose(out);
    lp_put_text(job, "priority", text, line);
    return rc;
}

/* SIZE/PERCENT, and then perhaps /CLASS/LEVEL/HINT. A NULL part stands for cmdprio_percentage. */
static int write_rule(FILE *out, const struct lp_fio_section *section, enum lp_fio_direction way,
                      char *part, struct lp_error *err)
{
    const struct lp_fio_value *value =
        lp_fio_paired(section, part ? LP_FIO_CMDPRIO_BSSPLIT : LP_FIO_CMDPRIO_PERCENTAGE, way);
    uint64_t class = lp_fio_paired(section, LP_FIO_CMDPRIO_CLASS, way)->number;
    uint64_t fields[] = {0, value->number, class ? class : REALTIME_CLASS,
                         lp_fio_paired(section, LP_FIO_CMDPRIO, way)->number,
                         lp_fio_paired(section, LP_FIO_CMDPRIO_HINT, way)->number};
    for (size_t i = 0; part && *part; i++)
        if (i == LP_COUNT(fields) ||
            lp_fio_number_parse(strsep(&part, "/"), value->kb_base, &fields[i], err) < 0)
            return lp_fio_invalid(value->line, err, "expected SIZE/PERCENT/CLASS/LEVEL/HINT");
    if (fields[1] == 0)
        return 0;
    fprintf(out, "%s%s/%s/%ju/", ftell(out) ? ":" : "", way == LP_FIO_READS ? "read" : "write",
            fields[0] ? lp_units_exact_integer(fields[0], LP_UNIT_BYTES).text : "any",
            (uintmax_t)fields[1]);
    return write_priority(out, fields[2], fields[3], fields[4], value->line, err);
}

static int read_priority_mix(const struct lp_fio_section *section, struct lp_node *job,
                             struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    int rc = 0;
    for (enum lp_fio_direction way = LP_FIO_READS; rc == 0 && way <= LP_FIO_WRITES; way++) {
        LP_AUTO(lp_freep)
        char *parts = lp_strdup(lp_fio_paired(section, LP_FIO_CMDPRIO_BSSPLIT, way)->text);
        char *rest = parts;
        do
            rc = write_rule(out, section, way, strsep(&rest, ":"), err);
        while (rc == 0 && rest);
    }
    fclose(out);
    bool by_size = section->values[LP_FIO_CMDPRIO_BSSPLIT].line;
    if (size > 0)
        lp_put_text(
            job, "priority_mix", text,
            lp_fio_line(section, by_size ? LP_FIO_CMDPRIO_BSSPLIT : LP_FIO_CMDPRIO_PERCENTAGE));
    return rc;
}

static int read_strides(const struct lp_fio_section *section, struct lp_node *job,
                        struct lp_error *err)
{
    const struct lp_fio_value *values = section->values;
    if (values[LP_FIO_ZONEMODE].line &&
        (values[LP_FIO_ZONEMODE].number > 0) != (values[LP_FIO_ZONESIZE].number > 0))
        return lp_fio_invalid(values[LP_FIO_ZONEMODE].line, err,
                              "strided needs a zonesize, and none cannot have one");
    if (values[LP_FIO_ZONESIZE].number == 0)
        return 0;
    put_number(job, "stride_size", &values[LP_FIO_ZONESIZE], LP_UNIT_BYTES);
    put_number(job, "stride_range", &values[LP_FIO_ZONERANGE], LP_UNIT_BYTES);
    put_number(job, "stride_skip", &values[LP_FIO_ZONESKIP], LP_UNIT_BYTES);
    return 0;
}

/* A limit that is no percentage has fio's suffixes, and one of latency is in microseconds. */
static int read_steady(const struct lp_fio_section *section, struct lp_node *job,
                       struct lp_error *err)
{
    const struct lp_fio_value *values = section->values;
    const struct lp_fio_value *value = &values[LP_FIO_STEADY];
    if (!value->line || values[LP_FIO_STEADY_DURATION].number == 0)
        return 0;
    const char *colon = strchr(value->text, ':');
    LP_AUTO(lp_freep) char *text = lp_strdup(value->text);
    if (colon && !strchr(colon, '%')) {
        bool is_time = strncmp(value->text, "lat", strlen("lat")) == 0;
        uint64_t limit = 0;
        if ((is_time ? lp_fio_number_parse_time(colon + 1, LP_US, &limit, err)
                     : lp_fio_number_parse(colon + 1, value->kb_base, &limit, err)) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: %s", value->line->location, value->line->key);
        free(text);
        text = lp_format("%.*s:%ju%s", (int)(colon - value->text), value->text, (uintmax_t)limit,
                         is_time ? "ns" : "");
    }
    lp_put_text(job, "steady", text, value->line);
    put_number(job, "steady_window", &values[LP_FIO_STEADY_DURATION], LP_UNIT_DURATION);
    /* fio looks once a second, just before its job's seconds end, and so sees the ramp end late. */
    const struct lp_fio_value *ramp = &values[LP_FIO_STEADY_RAMP];
    if (ramp->number)
        lp_put_integer(job, "steady_ramp",
                       ramp->number + LP_MIN(1000 * LP_MS, UINT64_MAX - ramp->number),
                       LP_UNIT_DURATION, ramp->line);
    put_number(job, "steady_interval", &values[LP_FIO_STEADY_INTERVAL], LP_UNIT_DURATION);
    return 0;
}

static void read_waits(const struct lp_fio_section *section, struct lp_fio_requests *requests)
{
    const struct lp_fio_value *values = section->values;
    struct lp_node *job = requests->job;
    put_number(job, "pause", &values[LP_FIO_THINKTIME], LP_UNIT_DURATION);
    if (values[LP_FIO_THINKTIME].number)
        put_number(job, "pause_every", &values[LP_FIO_THINKTIME_BLOCKS], LP_UNIT_COUNT);
    put_number(job, "flow", &values[LP_FIO_FLOW], LP_UNIT_COUNT);
    if (values[LP_FIO_FLOW].number) {
        put_number(job, "flow_id", &values[LP_FIO_FLOW_ID], LP_UNIT_COUNT);
        put_number(job, "flow_pause", &values[LP_FIO_FLOW_SLEEP], LP_UNIT_DURATION);
    }
    if (requests->rate_line && requests->depth > 1 && !values[LP_FIO_SUBMIT_MODE].number)
        lp_put_flag(job, "drain", true, requests->rate_line);
}

static void read_duplicate_set(const struct lp_fio_section *section, struct lp_node *job)
{
    const struct lp_fio_value *mode = &section->values[LP_FIO_DEDUPE_MODE];
    const struct lp_fio_value *set = &section->values[LP_FIO_DEDUPE_SET];
    if (!mode->number || !lp_node_get(job, "duplicates"))
        return;
    lp_put_double(job, "duplicate_set",
                  (set->line ? (double)set->number : DEFAULT_SET_PERCENT) / 100, LP_UNIT_FRACTION,
                  set->line ? set->line : mode->line);
    if (lp_fio_number(section, LP_FIO_DEDUPE_GLOBAL))
        lp_put_flag(job, "shared_duplicates", true, lp_fio_line(section, LP_FIO_DEDUPE_GLOBAL));
}

int lp_fio_features_read(const struct lp_fio_section *section, struct lp_fio_requests *requests,
                         struct lp_error *err)
{
    struct lp_node *job = requests->job;
    read_waits(section, requests);
    read_duplicate_set(section, job);
    int rc = read_priority(section, job, err);
    if (rc == 0)
        rc = read_priority_mix(section, job, err);
    if (rc == 0)
        rc = read_strides(section, job, err);
    return rc < 0 ? rc : read_steady(section, job, err);
}

void lp_fio_features_put_logs(const struct lp_fio_section *section, uint32_t number,
                              struct lp_node *job)
{
    static const char *const keys[] = {"logs.bw", "logs.iops", "logs.lat"};
    const struct lp_fio_value *values = section->values;
    const struct lp_node *line = NULL;
    for (size_t i = 0; i < LP_COUNT(keys); i++) {
        const struct lp_fio_value *prefix = &values[LP_FIO_BW_LOG + i];
        if (!prefix->line)
            continue;
        line = prefix->line;
        lp_put_text(job, keys[i], line->text ? prefix->text : values[LP_FIO_NAME].text, line);
    }
    if (!line)
        return;
    lp_put_integer(job, "logs.number", lp_fio_is_left_on(section, LP_FIO_PER_JOB_LOGS) ? number : 0,
                   LP_UNIT_COUNT, line);
    const struct lp_fio_value *interval = &values[LP_FIO_LOG_AVG_MSEC];
    if (interval->number)
        lp_put_double(job, "logs.interval", (double)interval->number * LP_MS, LP_UNIT_DURATION,
                      interval->line);
    if (values[LP_FIO_LOG_OFFSET].number)
        lp_put_flag(job, "logs.offsets", true, line);
    if (values[LP_FIO_LOG_PRIO].number)
        lp_put_flag(job, "logs.priorities", true, line);
}
