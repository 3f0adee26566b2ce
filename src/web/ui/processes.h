/* The commands that the UI has started. Each has a session of its own and three files in
 * LP_UI_STATE_FOLDER: its record, its output and its exit status. Nothing is held in memory, so a
 * UI that is started again finds them all, still running or ended. Any thread may call these. */
#pragma once

#include "text/json/json.h"

#define LP_UI_STATE_FOLDER ".longpole-ui"

/* Takes a lock that every UI of this folder shares, under which to check what is running and start
 * more. Gives a descriptor, and closing that releases it. */
int lp_ui_processes_lock(struct lp_error *err);
/* With the lock: an id that is unused, a new string that sorts by time. */
char *lp_ui_process_new_id(void);
/* With the lock: starts `argv`, and saves `record`, whose "id" is such an id. */
int lp_ui_process_start(const char *const *argv, json_t *record, struct lp_error *err);

/* A new list of the records, newest first, each with its "state" and "exit_status". */
json_t *lp_ui_processes_list(void);
/* One of those, or NULL. Any text may be given. */
json_t *lp_ui_process_find(const char *id);
bool lp_ui_process_is_running(const json_t *process);
/* As Ctrl-C at its terminal would. */
int lp_ui_process_stop(const json_t *process, struct lp_error *err);
/* A new string: the end of what it has written, without the line that has its token. */
char *lp_ui_process_log(const json_t *process);
/* Whether it serves a live page on 127.0.0.1. If so, the token is a new string. */
bool lp_ui_process_live_page(const json_t *process, unsigned *out_port, char **out_token);
