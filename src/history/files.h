/* Runs from users' files, and the figures of one file as a result that can be drawn. */
#pragma once

#include "history/runs.h"
#include "text/input.h"

/* What finalized metrics say of their run. `file` may be NULL. */
struct lp_run_record lp_run_record_of(const struct lp_metrics *metrics, const char *file);
/* Adds them as a run, or warns that they are of one that did not finish. */
void lp_history_add_file(struct lp_runs *runs, const struct lp_metrics *metrics, const char *file,
                         struct lp_warnings *warnings);
/* Into empty runs, sorted: one table with a row for each run, or a run from each file. */
int lp_history_read_files(const char *const *paths, size_t count, struct lp_locale locale,
                          struct lp_runs *runs, struct lp_warnings *warnings, struct lp_error *err);
/* Whether it is a table that tells its runs apart. If so, fills the empty runs. */
int lp_history_parse_table(const struct lp_input *input, struct lp_locale locale,
                           struct lp_runs *runs, struct lp_warnings *warnings,
                           struct lp_error *err);

/* For `report`: a file that is not a longpole result, as a zeroed result that can only be drawn.
 * If it is of one run, the zeroed `metrics` get its figures, finalized. */
int lp_history_parse_for_report(const struct lp_input *input, struct lp_locale locale,
                                struct lp_result *result, struct lp_metrics *metrics,
                                struct lp_error *err);
