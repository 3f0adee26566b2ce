/* The plans, results, baselines and histories under the current folder. Their content tells which
 * is which. Hidden names and symbolic links are passed over, so no path leads outside. Requests
 * name a file only by its id. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "text/json/json.h"

#define LP_UI_FOLDER_DEPTH 4
#define LP_UI_FOLDER_ENTRIES_MAX 50000

struct lp_ui_file {
    char *path; /* From the folder; fit to be a command's operand. */
    char *stamp;
    json_t *description; /* NULL for a file that is none of ours. */
    bool lacks_summary;
    time_t modified;
};

struct lp_ui_folder {
    pthread_mutex_t lock;
    struct lp_ui_file *files; /* By path. */
    size_t count;
    bool is_cut; /* It has more entries than are looked at. */
};

void lp_ui_folder_done(struct lp_ui_folder *folder);
/* A new string, which stays the same for as long as the path does. */
char *lp_ui_file_id(const char *path);
/* Adds to `listing` the files as they now are, newest first, without those whose ids are keys of
 * `hidden`, which runs are writing. Results are read for a moment only, and the rest of them by
 * later calls; while there is a run, none is, since that would take its CPU. */
void lp_ui_folder_list(struct lp_ui_folder *folder, const json_t *hidden, json_t *listing);

struct lp_ui_selection {
    char **paths;
    size_t count;
    json_t *first; /* The description of the first. */
};

void lp_ui_selection_done(struct lp_ui_selection *selection);
/* Finds the files of an id or a list of ids, each of one of the `types`: "result or history". Gives
 * -ENOENT for an unknown id, and -EINVAL for anything else that is wrong. */
int lp_ui_folder_select(struct lp_ui_folder *folder, const json_t *ids, const char *types,
                        struct lp_ui_selection *out, struct lp_error *err);
