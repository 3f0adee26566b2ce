/* Where a result goes: -o, --html, and --json or the text on standard output. */
#pragma once

#include "command/arguments.h"
#include "command/file_kind.h"
#include "report/report.h"

extern const struct lp_flag lp_output_flags[];

struct lp_output {
    const char *flag, *path; /* The path is NULL if the flag was not given. */
};

struct lp_outputs {
    const char *result_path, *html_path; /* NULL for none. */
    struct lp_output more[2];            /* The command's own, which it writes itself. */
    /* LP_FILE_RESULT_OF() what is to be saved. A command that sets older files aside, or works
     * for long, gives it, so that a file of another kind is refused before then. */
    const char *result_kind;
    bool json;
    struct lp_report_options report;
    const char *text; /* Printed in place of the text report; may be NULL. */
};

struct lp_outputs lp_outputs_from(const struct lp_arguments *arguments);
/* Whether `path`, which may be NULL, is standard output. */
bool lp_output_is_standard(const char *path);
/* Whether `path`, given to `flag`, can be written and is neither among the inputs nor a file that
 * has been read. Any may be NULL. Where the flag tells what is written, as --html does, a file of
 * another kind is refused too. */
int lp_output_check(const char *flag, const char *path, const char *const *inputs, size_t count,
                    struct lp_error *err);
/* The same for each output, and that no two go to one place. */
int lp_outputs_check(const struct lp_outputs *outputs, const char *const *inputs, size_t count,
                     struct lp_error *err);

/* The files that outputs are to replace, kept as NAME.previous while a long command has nothing to
 * put in their place. If it is killed, none of them looks current, and none is lost. */
struct lp_older_outputs {
    const char *paths[4];
    char *kept[4]; /* NULL where there was no file. */
};

struct lp_older_outputs lp_outputs_set_aside(const struct lp_outputs *outputs);
/* Removes those whose outputs have been written. */
void lp_older_outputs_remove(struct lp_older_outputs *older);
/* Gives them their names back. */
void lp_older_outputs_restore(struct lp_older_outputs *older);
/* Says on standard error where those are that remain. */
void lp_older_outputs_done(struct lp_older_outputs *older);

/* As lp_atomic_file_write(), but gives -EINVAL if that would replace a file of another kind. */
int lp_output_write(const char *path, const char *text, size_t size, struct lp_error *err);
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
