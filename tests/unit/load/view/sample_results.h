/* Load results built by hand, and reports of them as strings. */
#pragma once

#include <stdlib.h>

#include "unit.h"

#include "base/clock.h"
#include "load/load.h"
#include "report/report.h"

static inline struct lp_result empty_load(void)
{
    struct lp_result result = {0};
    lp_result_set_kind(&result, &lp_load_kind);
    return result;
}

#define RESULT(name) LP_AUTO(lp_result_done) struct lp_result name = empty_load()
#define REPORT(name, result, format) LP_AUTO(lp_freep) char *(name) = report_of(result, 1, format)
#define PROSE(name, result) LP_AUTO(lp_freep) char *(name) = prose_of(result)

#define assert_lacks(text, part)                                                                   \
    do {                                                                                           \
        if (strstr((text), (part)))                                                                \
            fail_msg("\"%s\" is in \"%s\"", (part), (text));                                       \
    } while (0)

static inline void vary(struct lp_result *result, const char *key, bool numeric)
{
    lp_load_of(result)->varied[lp_load_of(result)->varied_count++] =
        (struct lp_varied){.key = lp_strdup(key), .numeric = numeric};
}

static inline void set_value(struct lp_step *step, size_t axis, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    step->values[axis] = (struct lp_value){lp_strdup(text), *end ? NAN : number};
}

/* One second long. `value` is NULL when nothing varies. */
static inline struct lp_step *add_step(struct lp_result *result, const char *value, uint32_t repeat)
{
    struct lp_step *step = LP_APPEND(lp_load_of(result)->steps, lp_load_of(result)->step_count);
    *step = (struct lp_step){.repeat = repeat, .window_s = 1, .backend = lp_strdup("io_uring")};
    if (value)
        set_value(step, 0, value);
    return step;
}

/* `count` successes of 4 KiB in a closed loop, all equally slow. */
static inline struct lp_row *add_row(struct lp_step *step, const char *job, const char *op,
                                     uint64_t count, uint64_t latency_ns)
{
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row = (struct lp_row){.name = lp_strdup(job),
                           .op = lp_strdup(op),
                           .due = count,
                           .ok = count,
                           .bytes = count * 4096,
                           .per_second = (double)count,
                           .rate = NAN};
    lp_histogram_add(&row->latency, latency_ns, count);
    lp_histogram_add(&row->service, latency_ns, count);
    return row;
}

/* A step of the one job "reads". */
static inline struct lp_step *add_reads(struct lp_result *result, const char *value,
                                        uint32_t repeat, uint64_t count, uint64_t latency_ns)
{
    struct lp_step *step = add_step(result, value, repeat);
    add_row(step, "reads", "read", count, latency_ns);
    return step;
}

static inline void break_limit(struct lp_step *step, const char *text)
{
    *LP_APPEND(step->broken_limits, step->broken_count) = lp_strdup(text);
}

static inline void time_out(struct lp_row *row, uint64_t count, uint64_t age_ns)
{
    row->due += count;
    row->timed_out += count;
    lp_histogram_add(&row->latency, age_ns, count);
    row->latency.at_least_ns = age_ns;
}

static inline char *report_with(const struct lp_result *results, size_t count, const char *format,
                                struct lp_report_options options)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_report_write(out, lp_renderer_find(format), results, count, &options);
    fclose(out);
    return text;
}

static inline char *report_of(const struct lp_result *results, size_t count, const char *format)
{
    return report_with(results, count, format, (struct lp_report_options){0});
}

/* The text report with its paragraphs unwrapped and its columns one space apart. */
static inline char *prose_of(const struct lp_result *result)
{
    char *text = report_of(result, 1, "text");
    char *end = text;
    for (const char *next = text; *next; next++) {
        bool wraps = next[0] == '\n' && next[1] == ' ';
        if (!wraps && !(next[0] == ' ' && next[1] == ' '))
            *end++ = *next;
    }
    *end = '\0';
    return text;
}
