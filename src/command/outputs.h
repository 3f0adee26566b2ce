/* Where a result goes: -o, --html, and --json or the text on standard output. */
#pragma once

#include "command/arguments.h"
#include "report/report.h"

extern const struct lp_flag lp_output_flags[];

struct lp_output {
    const char *flag, *path; /* The path is NULL if the flag was not given. */
};

struct lp_outputs {
    const char *result_path, *html_path; /* NULL for none. */
    struct lp_output more[2];            /* The command's own, which it writes itself. */
    bool json;
    struct lp_report_options report;
    const char *text; /* Printed in place of the text report; may be NULL. */
};

struct lp_outputs lp_outputs_from(const struct lp_arguments *arguments);
/* Whether `path`, which may be NULL, is standard output. */
bool lp_output_is_standard(const char *path);
/* Whether `path`, given to `flag`, can be written and is neither among the inputs nor a file that
 * has been read. Any may be NULL. */
int lp_output_check(const char *flag, const char *path, const char *const *inputs, size_t count,
                    struct lp_error *err);
/* The same for each output, and that no two go to one place. */
int lp_outputs_check(const struct lp_outputs *outputs, const char *const *inputs, size_t count,
                     struct lp_error *err);
/* For --dry-run. */
void lp_outputs_describe(const struct lp_outputs *outputs);
/* Draws results into a file, or "-". */
int lp_output_draw(const char *path, const struct lp_renderer *renderer,
                   const struct lp_result *results, size_t count,
                   const struct lp_report_options *options, struct lp_error *err);
/* On standard error. */
void lp_warnings_print(const struct lp_warnings *warnings);
/* Saves, prints and warns, and gives the exit status that the result calls for. What a gate's
 * verdict adds to that is left to its command. */
int lp_outputs_deliver(const struct lp_outputs *outputs, const struct lp_result *result);
