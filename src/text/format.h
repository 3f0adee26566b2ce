/* The formats of users' files. Each is one `struct lp_file_format`, beside its reader, and one row
 * in cli/tables.c. A file's content tells its format. */
#pragma once

#include "base/slice.h"
#include "text/stream.h"

/* What a command wants from a file. */
enum lp_content {
    LP_CONTENT_PLAN,
    LP_CONTENT_LOAD,
    LP_CONTENT_METRICS,
    LP_CONTENT_TIMINGS,
    LP_CONTENT_SPANS,
    LP_CONTENT_TASKS,
};

struct lp_file_format_sample {
    const char *name; /* Of the file. */
    /* Followed by a NUL. Timings and tasks are streamed, so for them it is only the start. */
    struct lp_slice text;
    const void *options; /* For timings, the `struct lp_timings_options`. */
};

struct lp_plan_file;
struct lp_load_reading;
struct lp_metrics_reading;
struct lp_timings_reading;
struct lp_span_reading;
struct lp_task_reading;

struct lp_file_format {
    const char *name;
    /* If NULL, it takes every file that no earlier row took, and so says what is wrong with it. */
    bool (*sniff)(const struct lp_file_format_sample *sample);

    /* Each is NULL if the format does not hold that content. */
    int (*read_plan)(const struct lp_input *input, struct lp_plan_file *file, struct lp_error *err);
    int (*read_load)(const struct lp_load_reading *reading, struct lp_error *err);
    int (*read_metrics)(const struct lp_metrics_reading *reading, struct lp_error *err);
    int (*read_timings)(struct lp_timings_reading *reading, struct lp_error *err);
    void (*read_spans)(struct lp_span_reading *reading); /* An error is left in its `pull`. */
    int (*read_tasks)(struct lp_task_reading *reading, struct lp_stream *stream);
};

/* In the order in which they are tried, ending with NULL. */
extern const struct lp_file_format *const lp_file_formats[];

/* The first format that holds such content and takes the sample; NULL if there is none. */
const struct lp_file_format *lp_file_format_sniff(enum lp_content content,
                                                  const struct lp_file_format_sample *sample);
/* The same for a file that is in memory. */
const struct lp_file_format *lp_file_format_sniff_input(enum lp_content content,
                                                        const struct lp_input *input);
/* By the name that a user gave. The error lists the choices. */
int lp_file_format_find(enum lp_content content, const char *name,
                        const struct lp_file_format **out, struct lp_error *err);
