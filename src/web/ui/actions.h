/* Turns a request into a command line of longpole's and starts it. Every word of it is ours, the
 * path of a file that the folder listed, a checked number, or a baseline's reason. */
#pragma once

#include "web/ui/folder.h"

struct lp_ui {
    char *program; /* This one's path. */
    char *path;    /* Of the folder, which is the current one. */
    const char *idle;
    struct lp_ui_folder folder;
};

/* Gives the new process. -EINVAL is a bad request, -ENOENT an unknown id, and -EBUSY a conflict
 * with what is running. */
int lp_ui_action_start(struct lp_ui *ui, json_t *request, json_t **out, struct lp_error *err);
/* Draws results, or one history, as a page, which is a new string. Errors are as above. */
int lp_ui_action_report(struct lp_ui *ui, const json_t *ids, bool wants_trend, char **out,
                        struct lp_error *err);
